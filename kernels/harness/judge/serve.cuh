// Answers the runner's requests, which are lines of JSON (src/judge/protocol/request.rs).
//
// A call is {"call":[FUNCTION,ARGUMENT,...]}. An argument is a 64-bit word, or a list of words that
// is passed by address. The answer is {"status":N,"buffers":[LIST,...],"text":"..."}, with each
// list as the function left it. Calls are answered here, so patching Python cannot change them.
#pragma once

#include <sched.h>
#include <sys/socket.h>

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <string>
#include <utility>
#include <vector>

namespace warpsmith::judge {

// Every machine that CUDA runs on is little-endian, so a narrow value is at the start of its word.
template <typename T>
T from_word(uint64_t word) {
  T value;
  std::memcpy(&value, &word, sizeof(T));
  return value;
}

template <typename... Parameter, size_t... kIndex>
int32_t call_with_words(int32_t (*function)(Parameter...), const uint64_t* words,
                        std::index_sequence<kIndex...>) {
  return function(from_word<Parameter>(words[kIndex])...);
}

template <typename... Parameter>
int32_t call_with_words(int32_t (*function)(Parameter...), const uint64_t* words) {
  return call_with_words(function, words, std::index_sequence_for<Parameter...>{});
}

// The next request mostly comes sooner than this, and so is met without the cost of waking.
constexpr std::chrono::microseconds kWatch{500};

// False once the other end has gone. Each request waits for its answer, so none is read too far.
inline bool receive_line(int socket, std::string& line) {
  line.clear();
  const auto until = std::chrono::steady_clock::now() + kWatch;
  while (line.empty() || line.back() != '\n') {
    char bytes[4096];
    const bool watches = std::chrono::steady_clock::now() < until;
    const ssize_t count = recv(socket, bytes, sizeof(bytes), watches ? MSG_DONTWAIT : 0);
    if (count < 0 && (errno == EINTR || (watches && errno == EAGAIN))) {
      sched_yield();
      continue;
    }
    if (count <= 0) return false;
    line.append(bytes, count);
  }
  return true;
}

inline bool send_line(int socket, std::string line) {
  line += '\n';
  for (size_t sent = 0; sent < line.size();) {
    const ssize_t count = send(socket, line.data() + sent, line.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    sent += count;
  }
  return true;
}

inline std::string quoted(const std::string& text) {
  std::string json = "\"";
  for (const unsigned char byte : text) {
    if (byte >= ' ' && byte != '"' && byte != '\\') {
      json += byte;
    } else {
      char escape[8];
      std::snprintf(escape, sizeof(escape), "\\u%04x", byte);
      json += escape;
    }
  }
  return json + '"';
}

// `list` is what follows the bracket that opens a call. `dispatch` returns a status, and sets
// `text`.
template <typename Dispatch>
std::string answer_call(char* list, const std::string& text, Dispatch dispatch) {
  std::vector<uint64_t> words;
  std::deque<std::vector<uint64_t>> buffers;
  for (char* at = list; *at != ']' && *at; at += *at == ',') {
    if (*at != '[') {
      words.push_back(std::strtoull(at, &at, 10));
      continue;
    }
    std::vector<uint64_t>& buffer = buffers.emplace_back();
    for (++at; *at != ']'; at += *at == ',') buffer.push_back(std::strtoull(at, &at, 10));
    ++at;
    words.push_back(uintptr_t(buffer.data()));
  }
  const int32_t status = dispatch(int32_t(words[0]), words.data() + 1);
  std::string json = "{\"status\":" + std::to_string(status) + ",\"buffers\":[";
  for (const std::vector<uint64_t>& buffer : buffers) {
    json += &buffer == &buffers.front() ? "[" : ",[";
    for (const uint64_t& word : buffer)
      json += (&word == buffer.data() ? "" : ",") + std::to_string(word);
    json += ']';
  }
  return json + "],\"text\":" + quoted(text) + '}';
}

template <typename Dispatch>
void serve(int socket, const std::string& text, Dispatch dispatch,
           const char* (*answer)(const char*)) {
  const std::string call = "{\"call\":[";
  for (std::string line; receive_line(socket, line);) {
    const bool is_call = line.compare(0, call.size(), call) == 0;
    const char* const other = is_call ? nullptr : answer(line.c_str());
    if (!send_line(socket, is_call ? answer_call(line.data() + call.size(), text, dispatch)
                           : other ? other
                                   : ""))
      return;
  }
}

}  // namespace warpsmith::judge
