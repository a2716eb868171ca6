//! Reads a card's clock, what is holding it down and who else is using it, through NVML. It changes
//! no setting.

use std::ffi::{CString, c_char, c_int, c_uint, c_void};

use libloading::Library;
use serde::{Deserialize, Serialize};

use super::driver::call;

/// The bits of `nvmlClocksEventReasons` that mean a lower clock than the card could run at.
const THROTTLES: [(u64, &str); 3] = [
    (0x4, "power cap"),
    (0x20 | 0x40, "temperature"),
    (0x8 | 0x80, "hardware slowdown"),
];
const SM_CLOCK: c_int = 1;

pub struct Monitor {
    library: Library,
    device: *mut c_void,
}

// SAFETY: NVML is thread-safe, and its handles belong to no thread.
unsafe impl Send for Monitor {}

/// What was seen over a stretch of timing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Clocks {
    pub sm_mhz_min: u32,
    pub sm_mhz_max: u32,
    pub throttled_by: Vec<String>,
}

impl Monitor {
    /// Loading NVML is slow, so it is done apart from `of_card`, before the card is known.
    pub fn start() -> Option<Self> {
        // SAFETY: NVML is part of the operator's driver.
        let library = unsafe { Library::new("libnvidia-ml.so.1") }.ok()?;
        call!(library, "nvmlInit_v2"()).ok()?;
        Some(Self {
            library,
            device: std::ptr::null_mut(),
        })
    }

    pub fn of_card(mut self, uuid: &str) -> Option<Self> {
        let uuid = CString::new(uuid).ok()?;
        call!(self.library, "nvmlDeviceGetHandleByUUID"(uuid.as_ptr() => *const c_char, &mut self.device => *mut *mut c_void)).ok()?;
        Some(self)
    }

    /// How many processes have a context on the card, besides the one that is being timed. They
    /// are only counted, since in a container their ids are not ours to compare.
    pub fn other_processes(&self) -> Option<u32> {
        const MOST: usize = 256;
        // Each `nvmlProcessInfo_t` is three words.
        let (mut count, mut found) = (MOST as c_uint, [0u64; 3 * MOST]);
        call!(self.library, "nvmlDeviceGetComputeRunningProcesses_v3"(self.device => *mut c_void, &mut count => *mut c_uint, found.as_mut_ptr() => *mut u64)).ok()?;
        // An empty list lacks even the timed process, so it tells nothing about others.
        count.checked_sub(1)
    }

    /// Adds a reading to `seen`, if the card gives one.
    pub fn sample(&self, seen: &mut Option<Clocks>) {
        let (mut mhz, mut reasons) = (0, 0);
        let clock = call!(self.library, "nvmlDeviceGetClockInfo"(self.device => *mut c_void, SM_CLOCK => c_int, &mut mhz => *mut c_uint));
        let why = call!(self.library, "nvmlDeviceGetCurrentClocksThrottleReasons"(self.device => *mut c_void, &mut reasons => *mut u64));
        if clock.and(why).is_err() {
            return;
        }
        let seen = seen.get_or_insert(Clocks {
            sm_mhz_min: mhz,
            sm_mhz_max: mhz,
            throttled_by: Vec::new(),
        });
        (seen.sm_mhz_min, seen.sm_mhz_max) = (seen.sm_mhz_min.min(mhz), seen.sm_mhz_max.max(mhz));
        for (bits, name) in THROTTLES {
            if reasons & bits != 0 && !seen.throttled_by.iter().any(|known| known == name) {
                seen.throttled_by.push(name.to_owned());
            }
        }
    }
}
