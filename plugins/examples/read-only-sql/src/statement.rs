//! Parses one statement, and looks at every part of it.

use std::ops::ControlFlow::{self, Break, Continue};

use sqlparser::ast::{
    AccessExpr, BinaryOperator, Expr, ObjectName, Query, Select, Statement, TableFactor, Visit,
    Visitor,
};
use sqlparser::dialect::{self, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};
use wicket_sdk::Reason;

use crate::{Dialect, functions};

/// The parser limits nesting, but not a chain such as `1+1+…`, which makes as deep a tree.
/// This keeps a walk of the deepest one within the stack.
const MAX_TOKENS: usize = 2000;

pub fn check(sql: &str, dialect: Dialect, more_functions: &[String]) -> Result<(), Reason> {
    // Reading this table runs ANALYZE, and SQLite takes a table's name in many places and quotes.
    if dialect == Dialect::Sqlite && sql.to_ascii_lowercase().contains("pragma_optimize") {
        return Err(Reason::new("write", "Reading pragma_optimize writes."));
    }
    parse(sql, dialect)?.visit(&mut ReadsOnly { more_functions }).break_value().map_or(Ok(()), Err)
}

fn parse(sql: &str, dialect: Dialect) -> Result<Statement, Reason> {
    let dialect: &dyn dialect::Dialect = match dialect {
        Dialect::Postgres => &PostgreSqlDialect {},
        Dialect::Mysql => &MySqlDialect {},
        Dialect::Sqlite => &SQLiteDialect {},
    };
    let tokens = Tokenizer::new(dialect, sql).tokenize_with_location();
    let tokens = tokens.map_err(|error| unparsed(error.into()))?;
    if tokens.iter().filter(|it| !matches!(it.token, Token::Whitespace(_))).count() > MAX_TOKENS {
        return Err(Reason::new("too-complex", format!("Use at most {MAX_TOKENS} tokens.")));
    }
    let mut parser = Parser::new(dialect).with_tokens_with_locations(tokens);
    // Not `parse_statements`, which ignores whatever follows a stray END.
    let statement = parser.parse_statement().map_err(unparsed)?;
    if parser.consume_token(&Token::SemiColon) && parser.peek_token().token != Token::EOF {
        return Err(Reason::new("several-statements", "Send one statement at a time."));
    }
    parser.expect_token(&Token::EOF).map_err(unparsed)?;
    Ok(statement)
}

fn unparsed(error: ParserError) -> Reason {
    match error {
        ParserError::RecursionLimitExceeded => Reason::new("too-complex", "Nest less deeply."),
        // The error quotes a token, which can be longer than a message may be.
        _ => Reason::new("unparsed", format!("{:.300}", error.to_string())),
    }
}

struct ReadsOnly<'a> {
    more_functions: &'a [String],
}

impl ReadsOnly<'_> {
    /// With its schema and quotes, if it has any: `mine.lower` is not `lower`.
    fn check_function(&self, name: &ObjectName) -> ControlFlow<Reason> {
        let name = name.to_string();
        let mut allowed = functions::harmless().chain(self.more_functions.iter().map(|it| &**it));
        if allowed.any(|it| it.eq_ignore_ascii_case(&name)) {
            return Continue(());
        }
        deny("function", &format!("The function {name:.100} is not known to be read-only."))
    }
}

impl Visitor for ReadsOnly<'_> {
    type Break = Reason;

    /// Also sees the statements inside WITH and EXPLAIN.
    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<Reason> {
        match statement {
            Statement::Query(_)
            | Statement::Explain { .. }
            | Statement::ExplainTable { .. }
            | Statement::ShowTables { .. }
            | Statement::ShowColumns { .. } => Continue(()),
            _ => deny("write", "Only queries that read are allowed."),
        }
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Reason> {
        if query.locks.is_empty() { Continue(()) } else { deny("lock", "Do not lock rows.") }
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Reason> {
        if select.into.is_none() { Continue(()) } else { deny("write", "SELECT INTO writes.") }
    }

    fn pre_visit_table_factor(&mut self, source: &TableFactor) -> ControlFlow<Reason> {
        match source {
            TableFactor::Table { args: None, .. }
            | TableFactor::Derived { .. }
            | TableFactor::NestedJoin { .. } => Continue(()),
            // Even a harmless one: after `FROM abs(9) n`, PostgreSQL runs `n.f` as `f(9)`.
            _ => deny("function", "Select from tables and subqueries only."),
        }
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Reason> {
        match expr {
            Expr::Function(function) => self.check_function(&function.name),
            Expr::CompoundFieldAccess { root, access_chain } if may_call(root, access_chain) => {
                deny("function", "Do not select a field of a value: that can call a function.")
            }
            Expr::BinaryOp { op, .. }
            | Expr::AnyOp { compare_op: op, .. }
            | Expr::AllOp { compare_op: op, .. } => match op {
                BinaryOperator::Assignment => deny("write", "Do not set variables."),
                BinaryOperator::Custom(_) | BinaryOperator::PGCustomBinaryOperator(_) => {
                    deny("function", "Use only the standard operators.")
                }
                _ => Continue(()),
            },
            _ => Continue(()),
        }
    }
}

/// PostgreSQL runs `(9).f` and `ids[1].f` as calls of `f`. `orders.ids[1]` is only a column.
fn may_call(root: &Expr, chain: &[AccessExpr]) -> bool {
    let named = matches!(root, Expr::Identifier(_) | Expr::CompoundIdentifier(_));
    chain
        .iter()
        .skip_while(|step| named && matches!(step, AccessExpr::Dot(Expr::Identifier(_))))
        .any(|step| matches!(step, AccessExpr::Dot(_)))
}

fn deny(rule: &str, message: &str) -> ControlFlow<Reason> {
    Break(Reason::new(rule, message))
}
