# For postgres-mcp 0.3.0 (PyPI), in either access mode. Model-reviewed. One statement that only reads
# passes, and other SQL asks. Connect as a role that is no superuser and has only the rights that the
# work needs: these rules see text, and the database has the last word.
#
# It cannot stop:
# - The reading of any table, view or setting that the role may read, or a query that never ends.
# - A read from running the database's own code: a view, an operator, a cast, or a function that has
#   a built-in one's name or is written as a column (`orders.archive`).
# - An approved statement from doing anything that the role can. It can also put together a name that
#   is refused below, or make a view that later reads go through.
# - Other sessions' SQL, and values in it, from showing in the statistics.
version: 1
default: deny

# A plain read matches the next two patterns, and neither of the two after them.
x-start: &start >-
  (?ix) ^ (\s | --[^\n\r]*[\n\r] | /\*([^*]|\*+[^*/])*\*+/)*
  (explain (\s+(analy[sz]e|verbose) | \s*\([\w\s,]*\))* \s)?
  [\s(]* (select|with|table|values|show) \b
# The whole text, piece by piece, and each piece can be read in only one way. What PostgreSQL could
# read in another is left out: \' in a literal, a nested comment, $tag$, and $$ that ends a name.
# A parenthesis may follow only an operator, an alias, or one of these keywords and functions.
# A name with other letters is taken to its end, so that `écount(` is not `count(`. An alias without AS
# must follow a known function: after `DISTINCT ON (a)`, `g(n)` is a call.
x-pieces: &pieces >-
  (?x) ^ (
  [\w\x20\t\n\r.,:)\[\]*+<>=~!@\#%^&|?] | [-/](\b|[\x20\t\n\r]) | ->
  | [-/]? ('([^'\\]|\\[^'])*' | "[^"]*") | \B\$\$[^$]*\$\$
  | --[^\n\r]*([\n\r]|$) | /\*([^*/]|\*+[^*/]|/+[^*/])*\*+/
  | [\x{C0}-\x{1FFF}\x{3040}-\x{D7A3}] [\w\x{C0}-\x{1FFF}\x{3040}-\x{D7A3}]* ([\x20\t\n\r.,:)=<>] | ;?$)
  | \b(?i:generate_series|unnest) \( [\w\x20.,\[\]]* \) \x20* \w+ \x20* \( [\w\x20,]+ \)
  | (^ | [-/,=<>+*%|\[] | \b(?i: (as|with|recursive)\s+\w+
  |select|from|join|lateral|on|using|where|and|or|not|in|exists|any|all|some|between|like|ilike|case|when
  |then|else|as|by|having|over|filter|group|sets|rollup|cube|distinct|union|intersect|except|values|limit
  |offset|materialized|array|row|explain|cast|numeric|decimal|varchar|char|timestamp|timestamptz
  |count|sum|avg|min|max|bool_and|bool_or|every|stddev(_pop|_samp)?|variance|corr|mode|grouping
  |percentile_(cont|disc)|(array|string|jsonb?|jsonb?_object)_agg|row_number|(dense_|percent_)?rank
  |cume_dist|ntile|lag|lead|(first|last|nth)_value|coalesce|nullif|greatest|least
  |abs|round|ceil|ceiling|floor|trunc|mod|power|sqrt|exp|ln|log|sign|random|width_bucket
  |lower|upper|initcap|(char_|octet_)?length|[blr]?trim|[lr]pad|left|right|substr|substring|position|strpos
  |replace|translate|reverse|concat(_ws)?|format|split_part|starts_with|md5|encode|decode
  |regexp_(match|matches|replace|split_to_array|split_to_table)|to_(char|date|number|timestamp|jsonb?)
  |now|age|date|date_(trunc|part|bin)|extract|timezone|make_(date|interval)|generate_series|unnest
  |to_reg(class|type|namespace|role|proc)|array_(append|prepend|cat|remove|replace|upper|lower|n?dims)
  |cardinality|array_(length|positions?|to_string)|string_to_array|row_to_json|jsonb_pretty
  |jsonb?_(build_object|build_array|array_length|typeof|object_keys|(array_elements|each|extract_path)(_text)?)
  |to_tsvector|(plain|websearch_)?to_tsquery|ts_rank|version|current_(database|schema)|format_type
  |(obj|col)_description|pg_(typeof|size_pretty|(database|relation|total_relation|table|indexes|column)_size)
  |pg_get_(viewdef|indexdef|constraintdef|functiondef|triggerdef|expr)|pg_blocking_pids|pg_is_in_recovery
  )) ([\x20\t\n\r]*\()+
  )* (; ([\x20\t\n\r]|--[^\n\r]*)*)? $
# Outside literals and comments, a word that makes a read write or lock. INSERT and MERGE have INTO.
x-writing: &writing >-
  (?ix) ^ (
  [^'"$/-] | [-/](\b|\s) | -> | [-/]\( | [-/]? ('[^']*' | "[^"]*") | \$\$[^$]*\$\$
  | --[^\n\r]*[\n\r] | /\*([^*]|\*+[^*/])*\*+/
  )* (\b|\d) (update|delete|into|for\s+(key\s+)?share) \b
# A function of one argument can be called without parentheses, and U&"…" can spell any name.
x-acting: &acting >-
  (?ix) u&" | \b(nextval|ts_stat|crosstab\d?|dblink\w*|lo_(creat|create|unlink|get)
  |brin_summarize_new_values|gin_clean_pending_list) \b
  | \bpg_(terminate|cancel|promote|create|drop|backup|start|stop|wal_replay|replication_origin_|log_
  |stat_reset|stat_statements_reset|advisory|try_advisory|sleep|import|prewarm|truncate)
# Also in literals, which DO and other statements run.
x-private: &private >-
  (?ix) \b(pg_(authid|shadow|user_mappings?|subscription|hba_file_rules|file_settings|toast_\d+)
  |_pg_user_mappings|user_mapping_options|primary_conninfo) \b
x-files: &files >-
  (?ix) \b(pg_(read_file|read_binary_file|stat_file|ls_|logdir_ls|file_(write|rename|unlink|sync))|lo_(import|export)\b)
  | (^|;) \s* copy\b (?s:.*) \b(to|from) \s* (program\b|e?'|\$)
x-unplain: &unplain >-
  This is not one plain read. It may change or delete data, alter tables or rights, or call a function
  that does, and it is committed at once.
x-not-a-read: &not-a-read
  name: more than a plain read
  action: require_approval
  reason: *unplain
  unless:
    - {path: args.sql, op: regex, value: *start}
    - {path: args.sql, op: regex, value: *pieces}
    - not: {path: args.sql, op: regex, value: *writing}
    - not: {path: args.sql, op: regex, value: *acting}
x-pasted: &pasted >-
  The server replaces each $1 with a value from the table, as text, so what runs is not only the SQL
  that you see.
x-model: &model
  name: send queries to a model
  action: require_approval
  reason: The method `llm` sends queries and their plans to OpenAI, on the server's key.
  conditions: [{path: args.method, op: neq, value: dta}]
x-queries: &queries {name: queries, counter: queries, max: 120, window: 60, scope: grant}
x-analyses: &analyses {name: analyses, counter: analyses, max: 10, window: 60, scope: grant}

tools:
  list_schemas: {}
  list_objects: {}
  get_object_details: {}
  get_top_queries: {}
  analyze_db_health: {limits: [*analyses]}
  analyze_workload_indexes: {rules: [*model], limits: [*analyses]}

  execute_sql: {rules: [*not-a-read], limits: [*queries]}
  # The text is pasted after EXPLAIN, so a second statement runs even without `analyze`.
  explain_query:
    rules:
      - *not-a-read
      - name: placeholders in sql
        action: require_approval
        reason: *pasted
        conditions: [{path: args.sql, op: regex, value: '\$\d'}]
    limits: [*queries]
  analyze_query_indexes:
    rules:
      - *model
      - name: more than plain reads
        action: require_approval
        reason: *unplain
        unless:
          - {path: args.queries.*, op: regex, value: *start}
          - {path: args.queries.*, op: regex, value: *pieces}
          - not: {path: args.queries.*, op: regex, value: *writing}
          - not: {path: args.queries.*, op: regex, value: *acting}
      - name: placeholders in queries
        action: require_approval
        reason: *pasted
        conditions: [{path: args.queries.*, op: regex, value: '\$\d'}]
    limits: [*analyses]

all_tools:
  deny_if:
    - name: no credentials
      conditions:
        - any_of:
            - {path: args.sql, op: regex, value: *private}
            - {path: args.queries.*, op: regex, value: *private}
      on_deny: Catalogs that hold passwords are off limits. pg_roles lists the roles
    - name: no files or programs
      conditions:
        - any_of:
            - {path: args.sql, op: regex, value: *files}
            - {path: args.queries.*, op: regex, value: *files}
      on_deny: The files and programs of the database's machine are off limits
