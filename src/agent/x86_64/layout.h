// The numbers that probes.S shares with the C++ code, which asserts them.
#pragma once

#define SITE_RETURN 0
#define SITE_RESUME 8
#define SITE_NEXT 16
#define SITE_CLAIM 24

#define INDEX_MASK 0
#define INDEX_BUCKETS 8
#define SITE_HASH_SHIFT 40

#define THREAD_KEY 0
#define THREAD_CURSOR 8
#define THREAD_MASK 16
#define THREAD_RECORDS 24
#define THREAD_LAP 32
#define THREAD_NEXT 40
#define THREAD_BUCKET_BITS 10

#define HASH_FACTOR 0x9e3779b97f4a7c15
#define PAYLOAD_SHIFT 27
#define ODD_LAP 16
