// Says whose fault a failure is: the code under test's, a full card's or the machine's.
#pragma once

#include <stdexcept>
#include <string>

#include "../cuda_check.cuh"
#include "judge.h"

namespace warpsmith::judge {

struct Failure {
  int32_t status;
  std::string message;
};

// For a request that breaks the contract in judge.h.
inline void require(bool condition, const char* expectation) {
  if (!condition) throw Failure{WS_MACHINE_FAULT, std::string("the judge expects ") + expectation};
}

// Errors that no kernel brings about, however wrong it is.
inline bool is_machine_fault(cudaError_t error) {
  switch (error) {
    case cudaErrorECCUncorrectable:
    case cudaErrorNvlinkUncorrectable:
#if CUDART_VERSION >= 12080
    case cudaErrorContained:
#endif
    case cudaErrorNoDevice:
    case cudaErrorDevicesUnavailable:
    case cudaErrorDeviceNotLicensed:
    case cudaErrorInitializationError:
    case cudaErrorInsufficientDriver:
    case cudaErrorSystemNotReady:
    case cudaErrorSystemDriverMismatch:
    case cudaErrorMpsConnectionFailed:
    case cudaErrorMpsRpcFailure:
    case cudaErrorMpsServerNotReady:
    case cudaErrorMpsClientTerminated:
    case cudaErrorUnknown:  // what a card that has dropped off the bus gives
      return true;
    default:
      return false;
  }
}

inline int32_t status_of_call(cudaError_t error) {
  switch (error) {
    case cudaErrorIllegalAddress:
    case cudaErrorMisalignedAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorInvalidAddressSpace:
      return WS_CALL_BAD_ADDRESS;
    case cudaErrorMemoryAllocation:
      return WS_CALL_OUT_OF_MEMORY;
    case cudaErrorStreamCaptureUnjoined:
      return WS_CALL_UNJOINED;
    default:
      return is_machine_fault(error) ? WS_MACHINE_FAULT : WS_CALL_FAILED;
  }
}

// As cuda_check, for an error that a launch callback or its work raised. Running out of memory
// there is the callback's own failure.
inline void check_call(cudaError_t error, const char* action) {
  if (error == cudaSuccess) return;
  try {
    cuda_check(error, action);
  } catch (const std::runtime_error& thrown) {
    throw Failure{status_of_call(error), thrown.what()};
  }
}

// Attributes what cuda_check threw during the library's own work. The exception carries no code, so
// the runtime is asked. Once a callback has run, it may have left anything behind: a thread that
// launches late, a destroyed stream, an open capture.
inline Failure attribute(const std::runtime_error& thrown, bool callback_has_run) {
  const cudaError_t last = cudaGetLastError();
  if (last == cudaErrorMemoryAllocation) return {WS_OUT_OF_MEMORY, thrown.what()};
  if (!callback_has_run || is_machine_fault(last) || is_machine_fault(cudaDeviceSynchronize())) {
    return {WS_MACHINE_FAULT, thrown.what()};
  }
  return {status_of_call(last),
          std::string(thrown.what()) + ", after an earlier call had returned"};
}

}  // namespace warpsmith::judge
