// Decodes a JPEG file into a PPM file, one row at a time.
// cc -O2 -g decode.c -o decode -l:libjpeg.a
#include <stdio.h>
#include <stdlib.h>

// libjpeg's header needs those above.
#include <jpeglib.h>

static void fail(const char* what) {
  perror(what);
  exit(1);
}

// Not inlined, so that there is a call to trace.
__attribute__((noinline)) void put_pixel_rows(FILE* out, JSAMPARRAY rows, size_t count,
                                              size_t row_size) {
  for (size_t i = 0; i < count; i++) {
    if (fwrite(rows[i], 1, row_size, out) != row_size) fail("fwrite");
  }
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: decode IN.jpg OUT.ppm\n", stderr);
    return 2;
  }
  FILE* in = fopen(argv[1], "rb");
  if (!in) fail(argv[1]);
  FILE* out = fopen(argv[2], "wb");
  if (!out) fail(argv[2]);

  struct jpeg_error_mgr errors;
  struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&errors)};
  jpeg_create_decompress(&jpeg);
  jpeg_stdio_src(&jpeg, in);
  jpeg_read_header(&jpeg, TRUE);
  jpeg.out_color_space = JCS_RGB;
  jpeg_start_decompress(&jpeg);

  JDIMENSION row_size = jpeg.output_width * jpeg.output_components;
  JSAMPARRAY rows = jpeg.mem->alloc_sarray((j_common_ptr)&jpeg, JPOOL_IMAGE, row_size, 1);
  fprintf(out, "P6\n%u %u\n255\n", jpeg.output_width, jpeg.output_height);
  while (jpeg.output_scanline < jpeg.output_height) {
    put_pixel_rows(out, rows, jpeg_read_scanlines(&jpeg, rows, 1), row_size);
  }

  jpeg_finish_decompress(&jpeg);
  jpeg_destroy_decompress(&jpeg);
  fclose(in);
  if (fclose(out) != 0) fail(argv[2]);
  return 0;
}
