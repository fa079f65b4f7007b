// The numbers that each CPU's probes.S shares with the C++ code, which asserts them.
#pragma once

#define WORD __SIZEOF_POINTER__

#define SITE_RETURN 0
#define SITE_RESUME WORD
#define SITE_NEXT (2 * WORD)
#define SITE_CLAIM (3 * WORD)

#define INDEX_MASK 0
#define INDEX_BUCKETS WORD
#define SITE_HASH_SHIFT (8 * WORD - 24)

#define THREAD_CURSOR 0
#define THREAD_KEY 8
#define THREAD_NEXT (8 + WORD)
#define THREAD_MASK (8 + 2 * WORD)
#define THREAD_RECORDS (8 + 3 * WORD)
#define THREAD_LAP (8 + 4 * WORD)
#define THREAD_SAMPLE_BEGIN (8 + 5 * WORD)
#define THREAD_SAMPLE_END (12 + 5 * WORD)
#define THREAD_BUCKET_BITS 10

#if WORD == 8
#define HASH_FACTOR 0x9e3779b97f4a7c15
#else
#define HASH_FACTOR 0x9e3779b1
#endif
#define NO_THREAD_POINTER 2
#define PAYLOAD_SHIFT 27
#define ODD_LAP 16
#define BARE 4
