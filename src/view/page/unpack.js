// Reads what view/packer.h wrote.

const decoder = new TextDecoder();

export class Unpacker {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  get done() {
    return this.at >= this.bytes.length;
  }

  number() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.bytes[this.at++] ?? 0;
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }

  flag() {
    return this.number() !== 0;
  }

  part() {
    const size = this.number();
    return new Unpacker(this.bytes.subarray(this.at, (this.at += size)));
  }

  text() {
    return decoder.decode(this.part().bytes);
  }

  /** @template T @param {() => T} readOne */
  list(readOne) {
    return Array.from({ length: this.number() }, readOne);
  }

  /** A table of texts that are numbered from 1. Each is decoded when it is asked for. */
  texts() {
    const table = this.part();
    const starts = [0];
    while (!table.done) {
      starts.push(table.at);
      const size = table.number();
      table.at += size;
    }
    return (/** @type {number} */ number) => {
      table.at = starts[number];
      return number === 0 ? "" : table.text();
    };
  }
}

/** @param {string} name */
export function dataText(name) {
  return document.getElementById(`data-${name}`)?.textContent ?? "";
}

/** @param {string} name */
export function unpack(name) {
  const characters = atob(dataText(name));
  const bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  return new Unpacker(bytes);
}
