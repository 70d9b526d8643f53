//! Refuses text in which the parser and the database might disagree on where a string or a comment
//! ends. What one takes for a string, the other would run.

use wicket_sdk::Reason;

use crate::Dialect;

/// Far more than a query needs, and little enough to parse well within a hook's time.
const MAX_BYTES: usize = 32 * 1024;

pub fn check(sql: &str, dialect: Dialect) -> Result<(), Reason> {
    if sql.len() > MAX_BYTES {
        return Err(Reason::new("too-complex", format!("Send at most {MAX_BYTES} bytes of SQL.")));
    }
    scan(sql, dialect).map_err(|message| Reason::new("ambiguous", message))
}

fn scan(sql: &str, dialect: Dialect) -> Result<(), &'static str> {
    // Some databases end a comment at a lone carriage return, and some the whole text at a NUL.
    if sql.replace("\r\n", "\n").contains(|c: char| c.is_control() && c != '\n' && c != '\t') {
        return Err("Remove the control characters.");
    }
    let mut rest = sql;
    let mut previous = ' ';
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        rest = match (first, dialect) {
            ('\'' | '"', _) | ('`', Dialect::Mysql | Dialect::Sqlite) => skip_quoted(after, first)?,
            ('[', Dialect::Sqlite) => skip_quoted(after, ']')?,
            _ if previous.is_ascii_whitespace() && rest.starts_with("-- ") => {
                rest.find('\n').map_or("", |end| &rest[end..])
            }
            // MySQL runs what is in /*! */, and only PostgreSQL nests /* */.
            _ if rest.starts_with("--")
                || rest.starts_with("/*")
                || (first == '#' && dialect != Dialect::Postgres) =>
            {
                return Err("Remove the comment, or start it with ` -- `.");
            }
            // SQLite reads `$1::t(')` as the name of one parameter.
            (':', Dialect::Sqlite) if after.starts_with(':') => return Err("Use CAST."),
            ('$', _) if !after.starts_with(|c: char| c.is_ascii_digit()) => {
                return Err("Outside quotes, use $ only for a numbered parameter.");
            }
            _ if first.is_whitespace() && !first.is_ascii() => return Err("Use plain spaces."),
            _ => after,
        };
        previous = first;
    }
    Ok(())
}

/// What follows the closing quote. A doubled quote reads as two strings, which ends the same.
fn skip_quoted(text: &str, quote: char) -> Result<&str, &'static str> {
    let (inside, after) = text.split_once(quote).ok_or("A quote is never closed.")?;
    // Whether a backslash escapes the quote depends on the database's settings.
    if inside.chars().rev().take_while(|c| *c == '\\').count() % 2 == 1 {
        return Err("Do not put a backslash before a quote. Write the quote twice.");
    }
    Ok(after)
}
