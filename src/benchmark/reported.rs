//! Rows from lanes that time themselves, each against a control run at the same shape.

use std::collections::HashMap;

use super::ranking::{AXES, Request, Row};
use crate::build::Build;
use crate::candidate::Options;
use crate::error::{Kind, Result};
use crate::exec::worker::Series;
use crate::language::{Code, Product};
use crate::problem::Shape;
use crate::registry::Lane;
use crate::run::{Program, Run};
use crate::task::{self, Task};

/// The metrics that give a kernel's time, best first, each with its unit in microseconds.
const TIMES: [(&str, f64); 3] = [("time_us", 1.0), ("median_ms", 1e3), ("best_ms", 1e3)];

type Builds<'a> = HashMap<&'a str, Result<Build>>;

pub fn rows<'a>(request: &Request<'a>, runnable: &[&'a Lane]) -> Result<Vec<Row>> {
    let Request {
        judge,
        registry,
        control,
        task,
        ..
    } = *request;
    if runnable.is_empty() {
        return Ok(Vec::new());
    }
    let shapes = request
        .shapes
        .iter()
        .map(|shape| Shape::parse(shape, &AXES));
    let shapes = shapes.collect::<Result<Vec<_>>>()?;
    let control_for = |problem: Option<&String>| {
        let suits = |lane: &&Lane| {
            lane.has_tag("control")
                && lane.problem.is_some()
                && lane.problem.as_ref() == problem
                && matches!(request.programs.obstacle(lane, task), Ok(None))
        };
        control.or_else(|| registry.lanes().find(suits))
    };

    // Everything is compiled before anything is timed, so that no compiler competes with a run.
    let controls = Vec::from_iter(
        runnable
            .iter()
            .filter_map(|lane| control_for(lane.problem.as_ref())),
    );
    let builds = compile_all(request, [runnable, &controls].concat(), task);
    let shapes: Vec<Option<&Shape>> = match shapes.as_slice() {
        [] => vec![None],
        given => given.iter().map(Some).collect(),
    };
    let measurements = shapes
        .iter()
        .flat_map(|&shape| runnable.iter().map(move |&lane| (lane, shape)));
    let measurements = Vec::from_iter(measurements);
    // A batch has one card, and runs the control for itself. Lanes with no control compare only
    // with each other, so those of one shape stay together.
    let batch = match controls.len() == runnable.len() {
        true => measurements.len().div_ceil(judge.width()),
        false => runnable.len(),
    };
    let runs = task.count(measurements.len(), "runs");
    let batches = Vec::from_iter(measurements.chunks(batch));
    let measured = task::try_on_threads(judge.width(), &batches, task, |batch, task| {
        let mut runner = Batch {
            request,
            task,
            builds: &builds,
            series: Series::default(),
            rows: Vec::new(),
        };
        for &(lane, shape) in *batch {
            let at = runner.measure(lane, shape)?;
            if let Some(control) = control_for(runner.rows[at].problem.as_ref()) {
                runner.compare(at, control)?;
            }
            runs.add(1);
        }
        Ok(runner.rows)
    })?;
    let mut rows: Vec<Row> = Vec::new();
    for row in measured.into_iter().flatten() {
        if place_of(&row, &rows).is_none() {
            rows.push(row);
        }
    }
    Ok(rows)
}

fn compile_all<'a>(request: &Request, mut lanes: Vec<&'a Lane>, task: &Task) -> Builds<'a> {
    lanes.sort_by_key(|lane| &lane.name);
    lanes.dedup_by_key(|lane| &lane.name);
    let count = task.count(lanes.len(), "builds");
    let builds = task::in_parallel(&lanes, |lane| count.step(|| compile(request, lane, task)));
    lanes
        .iter()
        .map(|lane| lane.name.as_str())
        .zip(builds)
        .collect()
}

fn compile(request: &Request, lane: &Lane, task: &Task) -> Result<Build> {
    let code = Code::Lane(lane, Options::default());
    request.builder.compile_code(&code, Product::Program, task)
}

fn place_of(row: &Row, rows: &[Row]) -> Option<usize> {
    rows.iter()
        .position(|other| other.name == row.name && other.shape == row.shape)
}

impl Row {
    fn read(&mut self, run: &Run) {
        let number = |key: &str| run.metrics.get(key)?.as_f64().filter(|value| *value > 0.0);
        let word = |key: &str| run.metrics.get(key).map(crate::text::plain);
        if let Some(printed) = word("shape") {
            self.shape = Shape::parse(&printed, &AXES).map_or(printed, |shape| shape.to_string());
        }
        self.problem = word("problem").or(self.problem.take());
        self.reason = run.failure();
        self.correct = self.reason.is_none();
        if self.correct {
            self.time_us = TIMES
                .iter()
                .find_map(|(key, unit)| Some(number(key)? * unit));
            self.tflops = number("tflops").or(number("gflops").map(|gflops| gflops / 1e3));
            self.gbps = number("gbps");
            let untimed = "printed no time_us, median_ms or best_ms";
            self.reason = self.time_us.is_none().then(|| untimed.to_owned());
        }
    }
}

struct Batch<'a> {
    request: &'a Request<'a>,
    task: &'a Task,
    builds: &'a Builds<'a>,
    series: Series,
    rows: Vec<Row>,
}

impl<'a> Batch<'a> {
    /// The place of the lane's row at this shape, which is measured only once.
    fn measure(&mut self, lane: &'a Lane, shape: Option<&Shape>) -> Result<usize> {
        let mut row = Row {
            shape: shape.map(Shape::to_string).unwrap_or_default(),
            self_reported: true,
            ..Row::of(lane)
        };
        if let Some(at) = place_of(&row, &self.rows) {
            return Ok(at);
        }
        let Self { request, task, .. } = *self;
        // A lane may print a problem that it did not name, and so bring another control.
        let build = match self.builds.get(lane.name.as_str()) {
            Some(early) => early,
            None => &compile(request, lane, task),
        };
        // A shape replaces the first of the lane's own arguments.
        let mut args = Vec::new();
        if let Some(shape) = shape {
            args.extend(shape.sizes().map(|size| size.to_string()));
            args.extend(lane.own_args().into_iter().skip(AXES.len()));
        }
        match build {
            Ok(build) if build.ok => {
                let program = Program {
                    code: &Code::Lane(lane, Options::default()),
                    build,
                    args: &args,
                    timeout: request.config().limits.run_s.0,
                    observer: None,
                };
                row.read(&request.programs.run(&program, &mut self.series, task)?);
            }
            Ok(build) => row.reason = Some(format!("did not compile: {}", build.first_error())),
            // One lane's missing source need not cost the others their ranking.
            Err(error) if error.kind == Kind::BadInput => row.reason = Some(error.message.clone()),
            Err(error) => return Err(error.clone()),
        }
        Ok(place_of(&row, &self.rows).unwrap_or_else(|| {
            self.rows.push(row);
            self.rows.len() - 1
        }))
    }

    fn compare(&mut self, at: usize, control: &'a Lane) -> Result<()> {
        let Some(time) = self.rows[at].time_us else {
            return Ok(());
        };
        let shape = Shape::parse(&self.rows[at].shape, &AXES).ok();
        let against = self.measure(control, shape.as_ref())?;
        let (control_time, control_shape) =
            (self.rows[against].time_us, self.rows[against].shape.clone());
        for place in [against, at] {
            self.rows[place].control = Some(control.name.clone());
            self.rows[place].control_us = control_time;
        }
        self.rows[against].ratio = control_time.map(|_| 1.0);
        let row = &mut self.rows[at];
        match control_time {
            Some(control_time) if control_shape == row.shape => {
                row.ratio = Some(control_time / time)
            }
            Some(_) => row.reason = Some(format!("no ratio: the control ran at {control_shape}")),
            None => row.reason = Some("no ratio: the control failed".to_owned()),
        }
        Ok(())
    }
}
