//! What a SASS instruction does, as far as its text says.

use serde::Serialize;

/// Such as `@P0 LDG.E.128 R4, desc[UR4][R2.64]`.
#[derive(Debug, Clone, Default)]
pub struct Instruction(pub String);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Space {
    Global,
    Shared,
    Local,
    /// The address decides, at run time.
    Generic,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Load,
    Store,
    Atomic,
}

impl Instruction {
    /// With its modifiers: `LDG.E.128`.
    pub fn mnemonic(&self) -> &str {
        let mut words = self.0.split_whitespace();
        words
            .find(|word| !word.starts_with('@'))
            .unwrap_or_default()
    }

    pub fn opcode(&self) -> &str {
        self.mnemonic().split('.').next().unwrap_or_default()
    }

    /// For an access that each thread addresses itself, which leaves out TMA.
    pub fn access(&self) -> Option<(Space, Access)> {
        Some(match self.opcode() {
            "LDG" | "LDGSTS" => (Space::Global, Access::Load),
            "STG" => (Space::Global, Access::Store),
            "ATOMG" | "RED" | "REDG" => (Space::Global, Access::Atomic),
            "LDS" | "LDSM" => (Space::Shared, Access::Load),
            "STS" | "STSM" => (Space::Shared, Access::Store),
            "ATOMS" => (Space::Shared, Access::Atomic),
            "LDL" => (Space::Local, Access::Load),
            "STL" => (Space::Local, Access::Store),
            "LD" => (Space::Generic, Access::Load),
            "ST" => (Space::Generic, Access::Store),
            "ATOM" => (Space::Generic, Access::Atomic),
            _ => return None,
        })
    }

    pub fn is(&self, wanted: Access) -> bool {
        self.access().is_some_and(|(_, access)| access == wanted)
    }

    pub fn is_local(&self) -> bool {
        matches!(self.access(), Some((Space::Local, _)))
    }

    /// The bytes that each thread of an access moves.
    pub fn width(&self) -> u64 {
        let is_matrix = matches!(self.opcode(), "LDSM" | "STSM");
        let width = |modifier| match modifier {
            // These end in the number of 8x8 matrices, each a register a thread.
            "2" if is_matrix => Some(8),
            "4" if is_matrix => Some(16),
            "U8" | "S8" => Some(1),
            "U16" | "S16" => Some(2),
            "64" | "F64" | "S64" => Some(8),
            "128" => Some(16),
            "256" => Some(32),
            _ => None,
        };
        self.mnemonic().split('.').find_map(width).unwrap_or(4)
    }

    /// `HFMA2.MMA` is not one, though the tensor pipe's counter sees it.
    pub fn is_tensor(&self) -> bool {
        self.opcode().ends_with("MMA")
    }

    /// Each thread's share of the operations of its multiply-adds. Infinite for an MMA whose text
    /// gives no shape.
    pub fn flops(&self) -> f64 {
        if !self.is_tensor() {
            let pairs = if self.is_half() { 2.0 } else { 1.0 };
            return 2.0 * pairs * f64::from(self.is_scalar_multiply() || self.opcode() == "DFMA");
        }
        let threads = if self.opcode().ends_with("GMMA") {
            128.0
        } else {
            32.0
        };
        // A warp's shape is written with no separators: 16816 is 16 by 8 by 16.
        let products = |shape: &str| match shape.strip_prefix("168").or(shape.strip_prefix("88")) {
            _ if shape.contains('x') => shape
                .split('x')
                .map(|size| size.parse::<f64>().ok())
                .product(),
            Some(k) => {
                Some(if shape.starts_with('1') { 128.0 } else { 64.0 } * k.parse::<f64>().ok()?)
            }
            None => None,
        };
        let products = self.mnemonic().split('.').find_map(products);
        2.0 * products.unwrap_or(f64::INFINITY) / threads
    }

    pub fn is_bulk_copy(&self) -> bool {
        ["UTMALDG", "UTMASTG", "UTMAREDG", "UBLKCP", "UBLKRED"].contains(&self.opcode())
    }

    /// A multiply-add outside the tensor cores, or the multiply of a 16-bit one that is not fused.
    pub fn is_scalar_multiply(&self) -> bool {
        self.opcode() == "FFMA" || (self.is_half() && self.opcode() != "HADD2")
    }

    /// Arithmetic on 16-bit numbers. The compiler also sets registers with `HFMA2 R0, -RZ, RZ, ...`.
    pub fn is_half(&self) -> bool {
        matches!(self.opcode(), "HFMA2" | "HMUL2" | "HADD2") && !self.0.contains("-RZ, RZ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widths_and_units_are_told_apart() {
        let of = |text: &str| Instruction(text.to_owned());
        let widths = [
            "@!P0 LDG.E.U16 R0",
            "LDG.E.LTC128B R0",
            "LDSM.16.M88.4 R0",
            "STS.64 [R1]",
        ];
        assert_eq!(widths.map(|text| of(text).width()), [2, 4, 16, 8]);
        let zeroing = of("HFMA2.MMA R0, -RZ, RZ, 0, 0");
        assert!(!zeroing.is_tensor() && !zeroing.is_scalar_multiply());
        assert!(of("HGMMA.64x256x16.F32.BF16 R24").is_tensor());
        let multiplies = [
            "FADD R0",
            "FFMA R0",
            "HFMA2.BF16_V2 R0",
            "HMMA.16816.F32.BF16 R0",
            "DMMA.884 R0",
            "HGMMA.64x256x16.F32.BF16 R24",
            "UTCHMMA gdesc[UR4]",
        ];
        assert_eq!(
            multiplies.map(|text| of(text).flops()),
            [0.0, 2.0, 4.0, 128.0, 16.0, 4096.0, f64::INFINITY]
        );
        assert_eq!(of("REDUX.MIN.S32 UR4, R0").access(), None);
    }
}
