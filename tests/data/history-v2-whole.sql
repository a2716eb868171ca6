-- A dump of the history that the first release wrote on an H200, for a kernel with a header and one
-- in Python with a module. It never changes.
BEGIN TRANSACTION;
CREATE TABLE contents (digest TEXT PRIMARY KEY, content TEXT NOT NULL);
INSERT INTO "contents" VALUES('ebe33a5fc3eba584fc9dbbac','#define FLOOR 0
');
CREATE TABLE headers (
  run INTEGER NOT NULL REFERENCES runs,
  path TEXT NOT NULL,
  digest TEXT NOT NULL REFERENCES contents,
  PRIMARY KEY (run, path)
);
INSERT INTO "headers" VALUES(1,'/tmp/work/floor.h','ebe33a5fc3eba584fc9dbbac');
CREATE TABLE runs (
  -- AUTOINCREMENT, so that an id is never given twice.
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now')),
  problem TEXT NOT NULL,
  problem_version TEXT NOT NULL,
  name TEXT NOT NULL,
  device TEXT,
  verdict TEXT NOT NULL,
  reason TEXT NOT NULL,
  note TEXT,
  baseline TEXT NOT NULL,
  toolchain TEXT NOT NULL,
  code TEXT NOT NULL,   -- JSON: the source, and its defines, flags and header folders
  result TEXT NOT NULL  -- JSON: the reply of evaluate_kernel
, statement TEXT);
INSERT INTO "runs" VALUES(1,'2026-12-30T11:38:58Z','relu','74f06929','k.cu','NVIDIA H200','passed','right in all 46 calls, at n=64','with a header','the reference','13.0.88','[{"name":"k.cu","text":"#include <cstdint>\n#include \"floor.h\"\n__global__ void relu(const float* x, float* y) { y[blockIdx.x] = fmaxf(x[blockIdx.x], FLOOR + BIAS); }\nextern \"C\" void run(const float* x, float* y, int64_t n, cudaStream_t stream) { relu<<<n, 1, 0, stream>>>(x, y); }\n","folder":"/tmp/work","root":null},{"defines":["BIAS=0"],"include_dirs":[],"flags":[],"arch":null}]','{"run_id":"","verdict":"passed","reason":"right in all 46 calls, at n=64","warning":null,"problem":"relu","candidate":"k.cu","baseline":"the reference","device":"NVIDIA H200","gpu_uuid":"GPU-2fe6b760-2ab3-c766-07e9-ce4daf901501","timing_method":"cupti","launched":["relu"],"workloads":[{"shape":"n=64","time_us":1.056,"baseline_us":1.024,"speedup":0.9692233691951198,"speedup_interval":[0.9473309334313419,1.0150384378451047],"comparison":"same","tflops":null,"gbps":0.4848484848484848,"roofline_share":0.00010101010101010101,"bound":"memory","timed_calls":20,"checked_calls":46,"tolerance_used":0.0,"reference_error":null,"clocks":{"sm_mhz_min":1980,"sm_mhz_max":1980,"throttled_by":[]},"other_processes":0,"launched":["relu"],"baseline_launched":["relu"]}],"failure":null,"diagnostics":[],"kernels":[{"name":"relu","symbol":"_Z4reluPKfPf","arch":"sm_90a","registers":10,"shared_bytes":0,"spill_bytes":0,"spill_store_bytes":0,"spill_load_bytes":0,"stack_bytes":0}],"output":"","sandbox_gaps":[],"compile_s":1.410165438,"elapsed_s":7.427972964}','{"problem":"{\"name\": \"relu\", \"axes\": {\"n\": {\"type\": \"var\"}}, \"inputs\": {\"x\": {\"shape\": [\"n\"], \"dtype\": \"float32\"}}, \"outputs\": {\"y\": {\"shape\": [\"n\"], \"dtype\": \"float32\"}}, \"reference\": \"#include <cstdint>\\n__global__ void relu(const float* x, float* y) { y[blockIdx.x] = fmaxf(x[blockIdx.x], 0); }\\nextern \\\"C\\\" void run(const float* x, float* y, int64_t n, cudaStream_t stream) { relu<<<n, 1, 0, stream>>>(x, y); }\\n\"}","reference":null,"shapes":["n=64"]}');
INSERT INTO "runs" VALUES(2,'2026-12-30T11:39:13Z','relu','74f06929','k.py','NVIDIA H200','passed','right in all 64 calls, at n=64',NULL,'the reference','13.0.88, Python 3.12.3, torch 2.11.0, triton 3.6.0','[{"name":"k.py","text":"from helper import floor\n\n\ndef run(x):\n    return floor(x)\n","folder":null,"root":null,"python":{"main":"k.py","others":{"helper.py":"def floor(x):\n    return x.clamp(min=0)\n"},"origin":"/tmp/work","entry":null,"returns":null}},{"defines":[],"include_dirs":[],"flags":[],"arch":null}]','{"run_id":"","verdict":"passed","reason":"right in all 64 calls, at n=64","warning":null,"problem":"relu","candidate":"k.py","baseline":"the reference","device":"NVIDIA H200","gpu_uuid":"GPU-2fe6b760-2ab3-c766-07e9-ce4daf901501","timing_method":"cupti","launched":["at::native::vectorized_elementwise_kernel<4, at::native::launch_clamp_scalar(at::TensorIteratorBase&, c10::Scalar, c10::Scalar, at::native::detail::ClampLimits)::{lambda()#1}::operator()() const::{lambda()#7}::operator()() const::{lambda(float)#1}, std::array<char*, (unsigned long)2> >"],"workloads":[{"shape":"n=64","time_us":1.248,"baseline_us":1.056,"speedup":0.8559305973617254,"speedup_interval":[0.8380579557069701,0.8925166999804287],"comparison":"slower","tflops":null,"gbps":0.4102564102564103,"roofline_share":0.00008547008547008547,"bound":"memory","timed_calls":38,"checked_calls":64,"tolerance_used":0.0,"reference_error":null,"clocks":{"sm_mhz_min":1980,"sm_mhz_max":1980,"throttled_by":[]},"other_processes":0,"launched":["at::native::vectorized_elementwise_kernel<4, at::native::launch_clamp_scalar(at::TensorIteratorBase&, c10::Scalar, c10::Scalar, at::native::detail::ClampLimits)::{lambda()#1}::operator()() const::{lambda()#7}::operator()() const::{lambda(float)#1}, std::array<char*, (unsigned long)2> >"],"baseline_launched":["relu"]}],"failure":null,"diagnostics":[],"kernels":[],"output":"","sandbox_gaps":[],"compile_s":0.234552343,"elapsed_s":14.803320013}','{"problem":"{\"name\": \"relu\", \"axes\": {\"n\": {\"type\": \"var\"}}, \"inputs\": {\"x\": {\"shape\": [\"n\"], \"dtype\": \"float32\"}}, \"outputs\": {\"y\": {\"shape\": [\"n\"], \"dtype\": \"float32\"}}, \"reference\": \"#include <cstdint>\\n__global__ void relu(const float* x, float* y) { y[blockIdx.x] = fmaxf(x[blockIdx.x], 0); }\\nextern \\\"C\\\" void run(const float* x, float* y, int64_t n, cudaStream_t stream) { relu<<<n, 1, 0, stream>>>(x, y); }\\n\"}","reference":null,"shapes":["n=64"]}');
CREATE TABLE timings (
  run INTEGER NOT NULL REFERENCES runs,
  place INTEGER NOT NULL,
  shape TEXT NOT NULL,
  time_us REAL NOT NULL,
  speedup REAL NOT NULL,
  PRIMARY KEY (run, place)
);
INSERT INTO "timings" VALUES(1,0,'n=64',1.056,9.69223369195119755e-01);
INSERT INTO "timings" VALUES(2,0,'n=64',1.248,8.55930597361725387e-01);
CREATE INDEX runs_by_problem ON runs (problem);
CREATE VIEW summaries AS
  SELECT * FROM runs LEFT JOIN timings
  ON run = id AND verdict = 'passed' AND place = (SELECT max(place) FROM timings WHERE run = id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',2);
COMMIT;
PRAGMA user_version = 2;
