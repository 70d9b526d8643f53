//! What an unquoted YAML scalar means: the 1.2 core schema, less what parsers disagree on.

use super::{Fault, Scalar, Span};

pub(super) fn resolve(text: &str, span: Span) -> Result<Scalar, Fault> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Ok(Scalar::Null),
        "true" | "True" | "TRUE" => Ok(Scalar::Bool(true)),
        "false" | "False" | "FALSE" => Ok(Scalar::Bool(false)),
        _ => match number(text) {
            Ok(number) => Ok(number.map_or(Scalar::String, |number| Scalar::Number(number.into()))),
            Err(cause) => Err(Fault::new(
                span,
                cause,
                "write a plain decimal number, or quote it if it is text",
            )),
        },
    }
}

/// The number in JSON's syntax, changed only where JSON demands it; `None` for other text.
fn number(text: &str) -> Result<Option<String>, &'static str> {
    let sign = if text.starts_with('-') { "-" } else { "" };
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if matches!(unsigned, ".inf" | ".Inf" | ".INF" | ".nan" | ".NaN" | ".NAN") {
        return Err("infinity and NaN cannot be given to a plugin, because JSON has neither");
    }
    for (prefix, radix) in [("0x", 16), ("0o", 8)] {
        if let Some(digits) = unsigned.strip_prefix(prefix)
            && !digits.is_empty()
            && digits.chars().all(|c| c.is_digit(radix))
        {
            let value = u128::from_str_radix(digits, radix)
                .map_err(|_| "this number has more than 128 bits")?;
            return Ok(Some(format!("{sign}{value}")));
        }
    }

    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let (mantissa, exponent) =
        unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) =
        mantissa.split_once('.').map_or((mantissa, None), |(whole, rest)| (whole, Some(rest)));
    let power = exponent.get(1..).map(|power| power.strip_prefix(['-', '+']).unwrap_or(power));
    if power.is_some_and(|power| power.is_empty() || !digits(power)) || !fraction.is_none_or(digits)
    {
        return Ok(None);
    }
    if whole.contains('_')
        && whole.starts_with(|c: char| c.is_ascii_digit())
        && digits(&whole.replace('_', ""))
    {
        return Err("digits with `_` are ambiguous: a number in YAML 1.1, text in YAML 1.2");
    }
    if !digits(whole) || (whole.is_empty() && fraction.is_none_or(str::is_empty)) {
        return Ok(None);
    }
    if whole.len() > 1 && whole.starts_with('0') {
        return Err(
            "a number with a leading zero is ambiguous: it could be octal, decimal or text",
        );
    }
    let zero_before = if whole.is_empty() { "0" } else { "" };
    let zero_after = if fraction == Some("") { "0" } else { "" };
    Ok(Some(format!("{sign}{zero_before}{mantissa}{zero_after}{exponent}")))
}
