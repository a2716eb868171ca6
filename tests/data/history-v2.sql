-- A history in format 2. It never changes: a new format gets a new file.
CREATE TABLE runs (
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
  code TEXT NOT NULL,
  result TEXT NOT NULL
);
CREATE INDEX runs_by_problem ON runs (problem);
CREATE TABLE timings (
  run INTEGER NOT NULL REFERENCES runs,
  place INTEGER NOT NULL,
  shape TEXT NOT NULL,
  time_us REAL NOT NULL,
  speedup REAL NOT NULL,
  PRIMARY KEY (run, place)
);
CREATE TABLE contents (digest TEXT PRIMARY KEY, content TEXT NOT NULL);
CREATE TABLE headers (
  run INTEGER NOT NULL REFERENCES runs,
  path TEXT NOT NULL,
  digest TEXT NOT NULL REFERENCES contents,
  PRIMARY KEY (run, path)
);
CREATE VIEW summaries AS
  SELECT * FROM runs LEFT JOIN timings
  ON run = id AND verdict = 'passed' AND place = (SELECT max(place) FROM timings WHERE run = id);

WITH made (device, verdict, source) AS (
  VALUES ('A', 'passed', 'slow'), ('A', 'passed', 'fast'), ('A', 'incorrect', 'wrong'), ('B', 'passed', 'slow')
)
INSERT INTO runs (problem, problem_version, name, device, verdict, reason, baseline, toolchain, code, result)
SELECT 'scan_sum_f32', '', 'source', device, verdict, '', 'CUB', '13.0.88',
  '[{"name":"source","text":"' || source || '\n","folder":null,"root":null},' ||
  '{"defines":[],"include_dirs":[],"flags":[],"arch":null}]', '{}'
FROM made;
INSERT INTO timings VALUES
  (1, 0, 'n=1', 2, 1), (1, 1, 'n=9', 20, 0.5), (2, 0, 'n=1', 3, 1), (2, 1, 'n=9', 10, 1), (3, 0, 'n=1', 1, 2), (4, 0, 'n=9', 30, 1);
ALTER TABLE runs ADD COLUMN statement TEXT;
PRAGMA user_version = 2;

INSERT INTO runs (problem, problem_version, name, device, verdict, reason, note, baseline, toolchain, code, result, statement)
VALUES (
  'twice', 'f00d', 'solution.json', 'A', 'passed', '', 'in two files', 'PyTorch', 'Python 3.12',
  '[{"name":"solution.json","text":"from helper import run\n","folder":null,"root":null,' ||
  '"python":{"main":"main.py","others":{"helper.py":"def run(x): return x + x\n"},' ||
  '"origin":null,"entry":"run","returns":true}},' ||
  '{"defines":["BLOCK=64"],"include_dirs":[],"flags":[],"arch":null}]',
  '{"verdict":"passed"}',
  '{"problem":null,"reference":"def run(x): return 2 * x\n","shapes":["n=9"]}'
);
INSERT INTO timings VALUES (5, 0, 'n=9', 4, 1.5);
