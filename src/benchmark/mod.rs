//! Ranks lanes. One that solves a bundled problem goes through the judge; any other is taken at
//! its word, and its row says so.

mod judged;
mod ranking;
mod reported;

pub use self::ranking::{Ranking, Request, Row};

use self::ranking::Skipped;
use crate::error::{Error, Result};
use crate::problem;
use crate::registry::Lane;

pub fn rank<'a>(request: &Request<'a>, lanes: &[&'a Lane]) -> Result<Ranking> {
    let (programs, task) = (&request.programs, request.task);
    let is_judged = |lane: &Lane| {
        let is_bundled = |name: &str| problem::bundled_names().contains(&name);
        programs
            .languages
            .of_lane(lane)
            .about()
            .not_judged
            .is_none()
            && lane.problem.as_deref().is_some_and(is_bundled)
    };
    // The judge needs no run command.
    let obstacle = |lane: &Lane, judged: bool| match judged {
        true => programs.languages.of_lane(lane).obstacle(lane, task),
        false => programs.obstacle(lane, task),
    };
    if let Some(control) = request.control
        && let Some(why) = obstacle(control, is_judged(control))?
    {
        return Err(Error::bad_input(format!(
            "{} cannot be the control: {why}",
            control.name
        )));
    }
    let mut ranking = Ranking::default();
    let (mut to_judge, mut to_run) = (Vec::new(), Vec::new());
    for &lane in lanes {
        let other_problem = request.control.filter(|control| {
            is_judged(control) && is_judged(lane) && control.problem != lane.problem
        });
        let mismatch = other_problem
            .map(|control| format!("the control {} solves another problem", control.name));
        // Both sides of a ratio must be timed the same way.
        let judged = is_judged(lane) && request.control.is_none_or(is_judged);
        match obstacle(lane, judged)?.or(mismatch) {
            Some(reason) => ranking.skipped.push(Skipped {
                name: lane.name.clone(),
                reason,
            }),
            None if judged => to_judge.push(lane),
            None => to_run.push(lane),
        }
    }
    ranking.rows = [
        judged::rows(request, &to_judge)?,
        reported::rows(request, &to_run)?,
    ]
    .concat();

    let groups: Vec<_> = ranking.rows.iter().map(Row::group).collect();
    let place = |row: &Row| groups.iter().position(|group| *group == row.group());
    let time = |row: &Row| row.time_us.unwrap_or(f64::INFINITY);
    ranking
        .rows
        .sort_by(|a, b| place(a).cmp(&place(b)).then(time(a).total_cmp(&time(b))));
    Ok(ranking)
}
