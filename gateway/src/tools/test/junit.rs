//! A run as JUnit XML, which CI systems show. Each file of cases is a suite.

use quick_junit::{NonSuccessKind, Report, SerializeError, TestCase, TestCaseStatus, TestSuite};
use wicket_base::text::line;

use super::{Finding, report};
use crate::config::cases::Case;

pub struct Junit(Report);

impl Default for Junit {
    fn default() -> Self {
        Self(Report::new("wicket test"))
    }
}

impl Junit {
    pub fn add(&mut self, file: &str, cases: &[Case], findings: &[Finding]) {
        let cases = cases.iter().zip(findings).map(|(case, finding)| {
            let mut status = TestCaseStatus::success();
            if !finding.passed() {
                status = TestCaseStatus::non_success(NonSuccessKind::Failure);
                status.set_message(format!("differs in {}", finding.differences.join(", ")));
                status.set_description(report::as_text(file, case, finding));
            }
            (line(&case.name), status)
        });
        self.add_suite(file, cases);
    }

    pub fn add_unusable(&mut self, file: &str, error: &str) {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message("the file could not be run").set_description(error);
        self.add_suite(file, [(line(file), status)].into_iter());
    }

    fn add_suite(&mut self, file: &str, cases: impl Iterator<Item = (String, TestCaseStatus)>) {
        let mut suite = TestSuite::new(line(file));
        for (name, status) in cases {
            let mut case = TestCase::new(name, status);
            case.set_classname(line(file));
            suite.add_test_case(case);
        }
        self.0.add_test_suite(suite);
    }

    pub fn to_xml(&self) -> Result<String, SerializeError> {
        self.0.to_string()
    }
}
