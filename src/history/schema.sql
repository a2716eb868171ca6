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
  code TEXT NOT NULL,   -- JSON: `StoredCode`
  result TEXT NOT NULL, -- JSON: the reply of evaluate_kernel
  statement TEXT        -- JSON: the problem, reference and shapes that were judged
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

-- A header that many runs share is stored once.
CREATE TABLE contents (digest TEXT PRIMARY KEY, content TEXT NOT NULL);
CREATE TABLE headers (
  run INTEGER NOT NULL REFERENCES runs,
  path TEXT NOT NULL,
  digest TEXT NOT NULL REFERENCES contents,
  PRIMARY KEY (run, path)
);

-- Each run with its last workload, if it passed.
CREATE VIEW summaries AS
  SELECT * FROM runs LEFT JOIN timings
  ON run = id AND verdict = 'passed' AND place = (SELECT max(place) FROM timings WHERE run = id);
