// Spelled out, because the host that plans may have another CPU.
#pragma once

#include <cstdint>

namespace sonde::patch::x86_64 {

inline constexpr uint32_t kOpen = 2;
inline constexpr uint32_t kMmap = 9;
inline constexpr uint32_t kMunmap = 11;
inline constexpr uint32_t kClone = 56;
inline constexpr uint32_t kFork = 57;
inline constexpr uint32_t kVfork = 58;
inline constexpr uint32_t kExecve = 59;
inline constexpr uint32_t kExit = 60;
inline constexpr uint32_t kCreat = 85;
inline constexpr uint32_t kMlockall = 151;
inline constexpr uint32_t kPrctl = 157;
inline constexpr uint32_t kArchPrctl = 158;
inline constexpr uint32_t kOpenat = 257;
inline constexpr uint32_t kUnshare = 272;
inline constexpr uint32_t kSetns = 308;
inline constexpr uint32_t kSeccomp = 317;
inline constexpr uint32_t kExecveat = 322;
inline constexpr uint32_t kClone3 = 435;
inline constexpr uint32_t kOpenat2 = 437;

}  // namespace sonde::patch::x86_64
