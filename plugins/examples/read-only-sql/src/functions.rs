//! A SELECT can write through a function (`nextval`, `lo_unlink`, `load_extension`, anything
//! user-defined), so only these may be called.

const AGGREGATES: &str = "array_agg avg bool_and bool_or count group_concat json_agg jsonb_agg max \
    min percentile_cont percentile_disc stddev string_agg sum variance";
const WINDOWS: &str = "cume_dist dense_rank first_value lag last_value lead nth_value ntile \
    percent_rank rank row_number";
const CHOICES: &str = "array coalesce greatest if ifnull iif least nullif row";
const NUMBERS: &str = "abs ceil ceiling exp floor ln log mod power round sign sqrt trunc";
const TEXT: &str = "char_length concat concat_ws instr left length lower ltrim md5 regexp_replace \
    replace right rtrim split_part substr substring to_char trim upper";
const TIMES: &str = "age current_date current_time current_timestamp date date_add date_format \
    date_part date_sub date_trunc datediff datetime day julianday month now strftime to_date \
    to_timestamp year";
const JSON: &str = "json_array_length json_build_object json_extract json_object \
    jsonb_array_length jsonb_build_object to_json to_jsonb";

pub fn harmless<'a>() -> impl Iterator<Item = &'a str> {
    [AGGREGATES, WINDOWS, CHOICES, NUMBERS, TEXT, TIMES, JSON]
        .into_iter()
        .flat_map(str::split_ascii_whitespace)
}
