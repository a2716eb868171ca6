//! The one list of tools.

use std::sync::LazyLock;

use super::kernels::{
    benchmark_kernels, compile_kernel, evaluate_kernel, history, list_kernels, profile_kernel,
    run_kernel, tune_kernel,
};
use super::knowledge::{get_page, query, routing_decision, search_pr_diffs};
use super::models::{evaluate_model, export_kernel, profile_model};
use super::upstream::{grep_upstream, list_upstream, read_upstream};
use super::*;
use crate::error::{Error, Result};

pub fn table() -> &'static [Entry] {
    static TABLE: LazyLock<Vec<Entry>> = LazyLock::new(|| {
        vec![
            Entry::of::<query::Query>(),
            Entry::of::<get_page::GetPage>(),
            Entry::of::<search_pr_diffs::SearchPrDiffs>(),
            Entry::of::<routing_decision::RoutingDecision>(),
            Entry::of::<hardware_specs::HardwareSpecs>(),
            Entry::of::<occupancy::Occupancy>(),
            Entry::of::<list_upstream::ListUpstream>(),
            Entry::of::<grep_upstream::GrepUpstream>(),
            Entry::of::<read_upstream::ReadUpstream>(),
            Entry::of::<list_kernels::ListKernels>(),
            Entry::of::<compile_kernel::CompileKernel>(),
            Entry::of::<run_kernel::RunKernel>(),
            Entry::of::<benchmark_kernels::BenchmarkKernels>(),
            Entry::of::<evaluate_kernel::EvaluateKernel>(),
            Entry::of::<profile_kernel::ProfileKernel>(),
            Entry::of::<tune_kernel::TuneKernel>(),
            Entry::of::<profile_model::ProfileModel>(),
            Entry::of::<evaluate_model::EvaluateModel>(),
            Entry::of::<export_kernel::ExportKernel>(),
            Entry::of::<history::History>(),
            job::entry(),
        ]
    });
    &TABLE
}

pub fn find(name: &str) -> Result<&'static Entry> {
    let found = table().iter().find(|entry| entry.name == name);
    found.ok_or_else(|| Error::unknown("tool", name, table().iter().map(|entry| entry.name)))
}

impl Entry {
    pub(super) fn of<T: Tool>() -> Self {
        Self {
            name: T::NAME,
            title: T::TITLE,
            description: T::DESCRIPTION,
            effect: T::EFFECT,
            positional: T::POSITIONAL,
            schema: schema::of::<T::Request>(),
            run: |app, arguments, format, task| {
                let request = arguments::into_request(arguments)?;
                if T::needs_gpu(&request) {
                    app.programs().get_ready(task)?;
                }
                let reply = T::run(app, request, task)?;
                let budget = app.config.limits.reply_bytes;
                let mut answer = Answer::new(&reply, format, || T::markdown(&reply, budget))?;
                answer.failed = T::failed(&reply);
                answer.unavailable = T::unavailable(&reply);
                Ok(answer)
            },
        }
    }
}
