// An OpenMP loop with a 1:3 imbalance, a function that only sleeps, and one that only faults.
// Sampling and instruction counting both miss nap(), the largest cost.
// cc -O2 -fopenmp openmp.c
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

KEEP double burn(long steps) {
  double sum = 1;
  for (long i = 0; i < steps; i++) sum = sum * 1.0000001 + 1e-9;
  return sum;
}

KEEP double row(int index) { return burn(index * 20000L); }

KEEP void nap(void) { usleep(20000); }

KEEP void touch(void) {
  size_t size = 16 << 20;
  volatile char* pages =
      mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise((void*)pages, size, MADV_NOHUGEPAGE);
  for (size_t i = 0; i < size; i += 4096) pages[i] = 1;
  munmap((void*)pages, size);
}

int main(void) {
  double sum = 0;
#pragma omp parallel for schedule(static) reduction(+ : sum) num_threads(2)
  for (int i = 0; i < 64; i++) sum += row(i);
  for (int i = 0; i < 5; i++) {
    nap();
    touch();
  }
  printf("%.3f\n", sum);
}
