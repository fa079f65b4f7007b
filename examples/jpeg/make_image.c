// Writes a JPEG file of coloured rings for the decoder to work on.
// cc -O2 make_image.c -o make_image -l:libjpeg.a
#include <stdio.h>

// libjpeg's header needs the one above.
#include <jpeglib.h>

// A decoded row is longer than a stream's usual buffer of 4 KB, so that each is written at once.
enum { WIDTH = 2048, HEIGHT = 768 };

static void paint_row(JSAMPLE* pixel, int y) {
  for (int x = 0; x < WIDTH; x++) {
    int dx = x - WIDTH / 2, dy = y - HEIGHT / 2;
    *pixel++ = (JSAMPLE)((dx * dx + dy * dy) / 128);
    *pixel++ = (JSAMPLE)(x * 255 / WIDTH);
    *pixel++ = (JSAMPLE)(x ^ y);
  }
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: make_image OUT.jpg\n", stderr);
    return 2;
  }
  FILE* out = fopen(argv[1], "wb");
  if (!out) {
    perror(argv[1]);
    return 1;
  }

  struct jpeg_error_mgr errors;
  struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&jpeg);
  jpeg_stdio_dest(&jpeg, out);
  jpeg.image_width = WIDTH;
  jpeg.image_height = HEIGHT;
  jpeg.input_components = 3;
  jpeg.in_color_space = JCS_RGB;
  jpeg_set_defaults(&jpeg);

  jpeg_start_compress(&jpeg, TRUE);
  JSAMPLE pixels[WIDTH * 3];
  JSAMPROW row = pixels;
  for (int y = 0; y < HEIGHT; y++) {
    paint_row(row, y);
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  return fclose(out) != 0;
}
