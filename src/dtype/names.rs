//! The spellings of element types, for every tool and file.

use crate::text;

/// Each type's own name, its family in the catalogue and the trees, and its other spellings without
/// their punctuation.
const TYPES: [(&str, &str, &str); 20] = [
    ("fp64", "fp64", "f64 float64 double"),
    ("fp64_tensor", "fp64_tensor", ""),
    ("fp32", "fp32", "f32 float32 float single"),
    ("tf32", "tf32", "tfloat32 tensorfloat32"),
    ("fp16", "fp16", "f16 float16 half nvhalf"),
    ("bf16", "bf16", "bfloat16 nvbfloat16"),
    (
        "fp8_e4m3",
        "fp8",
        "e4m3 e4m3fn f8e4m3 fp8e4m3fn float8e4m3 float8e4m3fn floate4m3 float8e4nv nvfp8e4m3",
    ),
    (
        "fp8_e5m2",
        "fp8",
        "e5m2 f8e5m2 float8e5m2 floate5m2 float8e5 nvfp8e5m2",
    ),
    ("fp8_e4m3fnuz", "fp8", "e4m3fnuz float8e4m3fnuz"),
    ("fp8", "fp8", "f8 float8"),
    (
        "fp4",
        "fp4",
        "nvfp4 e2m1 fp4e2m1 float4e2m1 float4e2m1fn float4e2m1fnx2",
    ),
    ("int4", "int4", "i4 s4 uint4 u4 w4a16"),
    ("int8", "int8", "i8 s8"),
    ("uint8", "uint8", "u8"),
    ("int16", "int16", "i16 s16 short"),
    ("int32", "int32", "i32 s32 int"),
    ("uint32", "uint32", "u32 unsigned"),
    ("int64", "int64", "i64 s64 long"),
    ("uint64", "uint64", "u64"),
    ("bool", "bool", "boolean"),
];

/// The type's own name, from a spelling such as `torch.bfloat16`, `__half` or `int32_t`.
pub fn exact(spelling: &str) -> Option<&'static str> {
    find(spelling).map(|(name, ..)| name)
}

/// The same, but one name for the formats that run at one rate. An unknown spelling stays as it is.
pub fn family(spelling: &str) -> &str {
    find(spelling).map_or(spelling, |(_, family, _)| family)
}

fn find(spelling: &str) -> Option<(&'static str, &'static str, &'static str)> {
    let bare = spelling.trim().rsplit(['.', ':']).next()?;
    let wanted = text::squash(bare.strip_suffix("_t").unwrap_or(bare));
    TYPES.into_iter().find(|(name, _, others)| {
        text::squash(name) == wanted || others.split_whitespace().any(|other| other == wanted)
    })
}
