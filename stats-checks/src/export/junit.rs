use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use stats_core::{Error, Result};

use crate::report::Report;
use crate::result::CheckResult;
use crate::result::Status;

impl Report {
    /// JUnit XML with a suite per subject. Unknown results are skipped tests, and warnings pass with their message.
    pub fn junit(&self) -> Result<String> {
        let mut junit = quick_junit::Report::new("featwatch");
        for report in &self.subjects {
            let mut suite = TestSuite::new(&*report.subject.name);
            suite.add_test_cases(report.results.iter().map(test_case));
            junit.add_test_suite(suite);
        }
        if !self.errors.is_empty() {
            let mut suite = TestSuite::new("errors");
            suite.add_test_cases(
                self.errors
                    .iter()
                    .map(|error| TestCase::new(error.to_string(), TestCaseStatus::non_success(NonSuccessKind::Error))),
            );
            junit.add_test_suite(suite);
        }
        junit.to_string().map_err(Error::invalid)
    }
}

fn test_case(result: &CheckResult) -> TestCase {
    let mut status = match result.status {
        Status::Pass | Status::Warn => TestCaseStatus::success(),
        Status::Unknown => TestCaseStatus::skipped(),
        Status::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    status.set_message(result.message().to_string());
    let mut case = TestCase::new(format!("{}, {}", result.test, result.grain.label(result.ts)), status);
    case.set_classname(&*result.table);
    if result.status == Status::Warn {
        case.set_system_out(format!("warning: {}", result.message()));
    }
    case
}
