//! `manifests/hardware.json`: published figures, each with how well it is known.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{embedded, files, text};

#[derive(Deserialize)]
pub struct Catalog {
    pub architectures: IndexMap<String, Architecture>,
    pub devices: Vec<Spec>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Architecture {
    pub vendor: String,
    pub features: Vec<String>,
    pub limits: Limits,
    pub source: String,
    /// Why an occupancy computed from these limits is not exact.
    pub caveat: Option<String>,
}

/// A limit that is absent is unpublished or does not exist on this architecture.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub wave_size: u64,
    pub threads_per_block: u64,
    pub warps_per_sm: Option<u64>,
    pub blocks_per_sm: Option<u64>,
    pub registers: Option<RegisterFile>,
    pub l1_and_shared_bytes: Option<u64>,
    pub shared_bytes_per_sm: u64,
    pub shared_bytes_per_block: u64,
    pub shared_bytes_without_opt_in: Option<u64>,
    /// What the system takes from every block.
    pub shared_bytes_reserved: Option<u64>,
    pub shared_granularity: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RegisterFile {
    pub per_sm: u64,
    pub per_thread: u64,
    /// Each scheduler allocates from its own share of the file.
    pub partitions: u64,
    /// A warp gets its registers this many at a time.
    pub granularity: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    #[serde(skip_serializing)]
    pub id: String,
    pub name: String,
    #[serde(skip_serializing)]
    pub(super) aliases: Vec<String>,
    pub arch: String,
    pub sms: u64,
    pub clock_mhz: u64,
    pub l2_bytes: Option<u64>,
    pub memory_gb: u64,
    pub memory_type: Option<String>,
    pub memory_gbps: f64,
    pub watts: Option<u64>,
    /// Dense rates with FP32 accumulation.
    pub peak_tflops: IndexMap<String, f64>,
    /// By field; `peak_tflops.fp32` overrides `peak_tflops`.
    pub basis: IndexMap<String, Basis>,
    pub sources: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// Read in the vendor's documentation.
    Vendor,
    /// The vendor's figure, seen through a third party.
    Quoted,
    /// Reported by a real card.
    Device,
    Computed,
    Unconfirmed,
}

pub fn catalog() -> &'static Catalog {
    static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
        files::parse_json("hardware.json", embedded::HARDWARE)
            .expect("the tests load the catalogue")
    });
    &CATALOG
}

impl Catalog {
    /// Matches whole names only: an "H200 NVL" is not an H200.
    pub fn find(&self, name: &str) -> Option<&Spec> {
        self.devices.iter().find(|spec| {
            let mut names = [&spec.id, &spec.name].into_iter().chain(&spec.aliases);
            names.any(|known| same_name(known, name))
        })
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.devices.iter().map(|spec| spec.id.as_str())
    }

    /// `sm_90a` has the limits of `sm_90`.
    pub fn architecture(&self, target: &str) -> Option<&Architecture> {
        let plain = target.strip_suffix('a').unwrap_or(target);
        (self.architectures.get(target)).or_else(|| self.architectures.get(plain))
    }
}

impl Basis {
    /// How well a figure is known, such as `sms` or `peak_tflops.fp32`.
    pub fn of(field: &str, table: &IndexMap<String, Self>) -> Option<Self> {
        let group = field.split('.').next().unwrap_or(field);
        table.get(field).or(table.get(group)).copied()
    }
}

/// Compares device names without case, punctuation or brand.
pub fn same_name(a: &str, b: &str) -> bool {
    let model = |name: &str| {
        let brands = ["nvidia", "geforce", "amd", "instinct", "hygon", "dcu"];
        let strip = |name: String, brand: &&str| name.trim_start_matches(brand).to_owned();
        brands.iter().fold(text::squash(name), strip)
    };
    model(a) == model(b)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_as_the_driver_reports_them_find_their_card_and_no_other() {
        let id = |name| catalog().find(name).map(|spec| spec.id.as_str());
        assert_eq!(id("NVIDIA H100 80GB HBM3"), Some("h100-sxm"));
        assert_eq!(id("NVIDIA H100 PCIe"), Some("h100-pcie"));
        assert_eq!(id("NVIDIA H200"), Some("h200-sxm"));
        assert_eq!(id("NVIDIA A100-SXM4-80GB"), Some("a100-sxm-80gb"));
        assert_eq!(id("NVIDIA GeForce RTX 4090"), Some("rtx-4090"));
        assert_eq!(id("K100_AI"), Some("k100-ai"));
        assert_eq!(id("NVIDIA H200 NVL"), None);
        assert_eq!(id("NVIDIA A100-SXM4-40GB"), None);
    }

    #[test]
    fn every_device_has_limits_sources_and_a_basis() {
        for spec in &catalog().devices {
            assert!(catalog().architecture(&spec.arch).is_some(), "{}", spec.id);
            assert!(!spec.sources.is_empty(), "{}", spec.id);
            for field in ["sms", "clock_mhz", "memory_gbps", "peak_tflops.fp32"] {
                assert!(
                    Basis::of(field, &spec.basis).is_some(),
                    "{} {field}",
                    spec.id
                );
            }
        }
    }
}
