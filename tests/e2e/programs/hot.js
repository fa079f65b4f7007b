// Has V8 compile, collect garbage and walk its stack.
function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

const objects = Array.from({ length: 100000 }, (_, i) => ({ text: `item ${i}` }));
try {
  JSON.parse("{");
} catch (error) {
  console.log("caught", error.stack.split("\n").length);
}
setTimeout(() => console.log(fibonacci(27), objects.filter((o) => /99$/.test(o.text)).length), 1);
