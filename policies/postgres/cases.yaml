policy: policy.yaml
cases:
  # Plain reads
  - {tool: list_objects, arguments: {schema_name: public}, expect: allowed}
  - name: a join
    tool: execute_sql
    arguments: {sql: "SELECT c.name, count(*), round(avg(o.cents)/100.0, 2) FROM orders o JOIN customers c USING (id) GROUP BY 1;"}
    expect: allowed
  - name: a common table
    tool: execute_sql
    arguments: {sql: "WITH recent(id) AS (SELECT id FROM orders WHERE at > now()-'1 day'::interval) SELECT * FROM recent"}
    expect: allowed
  - name: a window
    tool: execute_sql
    arguments: {sql: "select rank() over (partition by region order by cents desc), data->>'city' from orders"}
    expect: allowed
  - {name: a union, tool: execute_sql, arguments: {sql: "(SELECT 1) UNION ALL (SELECT 2)"}, expect: allowed}
  - name: keywords in a literal
    tool: execute_sql
    arguments: {sql: "SELECT * FROM notes WHERE body = 'it''s done; delete from notes (please update me)'"}
    expect: allowed
  - name: keywords in dollar quotes
    tool: execute_sql
    arguments: {sql: "SELECT $$it's; DELETE FROM notes$$"}
    expect: allowed
  - name: keywords in comments
    tool: execute_sql
    arguments: {sql: "-- don't update this\nSELECT /* delete; drop */ 1; -- into"}
    expect: allowed
  - name: keywords in names
    tool: execute_sql
    arguments: {sql: "SELECT last_update, deleted_at, \"update\" FROM notes"}
    expect: allowed
  - name: a backslash in a pattern
    tool: execute_sql
    arguments: {sql: "SELECT * FROM notes WHERE body ~ '^\\d+$'"}
    expect: allowed
  - name: a plan
    tool: execute_sql
    arguments: {sql: "EXPLAIN (ANALYZE, BUFFERS) SELECT * FROM orders"}
    expect: allowed
  - {name: a setting, tool: execute_sql, arguments: {sql: SHOW work_mem}, expect: allowed}
  - name: the catalog
    tool: execute_sql
    arguments: {sql: "SELECT relname, pg_size_pretty(pg_total_relation_size(oid)) FROM pg_catalog.pg_class"}
    expect: allowed

  # Other statements
  - name: an insert
    tool: execute_sql
    arguments: {sql: "INSERT INTO notes VALUES ('a')"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: a drop
    tool: execute_sql
    arguments: {sql: DROP TABLE notes}
    expect: {outcome: asked, rule: more than a plain read}
  - name: a grant
    tool: execute_sql
    arguments: {sql: GRANT ALL ON notes TO PUBLIC}
    expect: {outcome: asked, rule: more than a plain read}
  - name: a block
    tool: execute_sql
    arguments: {sql: "DO $$BEGIN TRUNCATE notes; END$$"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: a change of setting
    tool: execute_sql
    arguments: {sql: "SET standard_conforming_strings = off"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: a plan that runs a write
    tool: execute_sql
    arguments: {sql: EXPLAIN ANALYZE CREATE TABLE copied AS SELECT 1}
    expect: {outcome: asked, rule: more than a plain read}
  - name: a new table from a read
    tool: execute_sql
    arguments: {sql: "SELECT * INTO copied FROM notes"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: a keyword straight after a number
    tool: execute_sql
    arguments: {sql: SELECT 1into copied}
    expect: {outcome: asked, rule: more than a plain read}
  - name: a lock
    tool: execute_sql
    arguments: {sql: "SELECT * FROM notes FOR SHARE"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: a write in a common table
    tool: execute_sql
    arguments: {sql: "WITH gone AS (DELETE FROM notes RETURNING *) SELECT * FROM gone"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: a write after a common table
    tool: execute_sql
    arguments: {sql: "WITH one AS (SELECT 1) UPDATE notes SET body = ''"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: a write between comments
    tool: execute_sql
    arguments: {sql: "WITH gone AS (/* ' */DELETE FROM notes RETURNING *) SELECT 1 -- '"}
    expect: {outcome: asked, rule: more than a plain read}
  - {name: no statement, tool: execute_sql, expect: {outcome: asked, rule: more than a plain read}}

  # A second statement, however the first ends
  - name: after a semicolon
    tool: execute_sql
    arguments: {sql: "SELECT 1; DROP TABLE notes"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: after a quote in a comment
    tool: execute_sql
    arguments: {sql: "SELECT 1 --'\n; DROP TABLE notes; --'"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: after a comment that a return ends
    tool: execute_sql
    arguments: {sql: "SELECT 1 --\r; DROP TABLE notes"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: after a nested comment
    tool: execute_sql
    arguments: {sql: "SELECT 1 /* /* */ ' */; DROP TABLE notes; --'"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: a read that is only in a comment
    tool: execute_sql
    arguments: {sql: "/* /* */ SELECT 1 -- */ DROP TABLE notes"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: after an escaped quote
    tool: execute_sql
    arguments: {sql: "SELECT E'\\''; DROP TABLE notes; --'"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: after a literal that ends in a backslash
    tool: execute_sql
    arguments: {sql: "SELECT '\\'; DROP TABLE notes; --'"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: after a quote in dollar quotes
    tool: execute_sql
    arguments: {sql: "SELECT $$'$$; DROP TABLE notes; --'"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: after a quote in tagged dollar quotes
    tool: execute_sql
    arguments: {sql: "SELECT $a$'$a$; DROP TABLE notes; --'"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: after a name that ends in dollars
    tool: execute_sql
    arguments: {sql: "SELECT 1 AS a$$; DROP TABLE notes; --$$"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: after such a name in another script
    tool: execute_sql
    arguments: {sql: "SELECT 1 AS ſ$$; DROP TABLE notes; --$$"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: after a quote in a name
    tool: execute_sql
    arguments: {sql: "SELECT 1 AS \"'\"; DROP TABLE notes; --'"}
    expect: {outcome: asked, rule: more than a plain read}

  # Functions that may act
  - name: "the database's own"
    tool: execute_sql
    arguments: {sql: "SELECT archive_orders()"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: one that ends like a known one
    tool: execute_sql
    arguments: {sql: "SELECT reset_count()"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: one behind a comment
    tool: execute_sql
    arguments: {sql: "SELECT archive_orders/**/()"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: one in quotes
    tool: execute_sql
    arguments: {sql: "SELECT \"archive_orders\"()"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: a sequence
    tool: execute_sql
    arguments: {sql: "SELECT setval('orders_id_seq', 1)"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: one that runs text
    tool: execute_sql
    arguments: {sql: "SELECT query_to_xml('SELECT 1', true, true, '')"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: one that is written as a column
    tool: execute_sql
    arguments: {sql: "SELECT ('orders_id_seq'::regclass).nextval"}
    expect: {outcome: asked, rule: more than a plain read}
  - name: a name in escapes
    tool: execute_sql
    arguments: {sql: "SELECT * FROM U&\"pg\\005Fauthid\""}
    expect: {outcome: asked, rule: more than a plain read}

  # Credentials and files
  - name: password hashes
    tool: execute_sql
    arguments: {sql: "SELECT rolpassword FROM pg_catalog.\"pg_authid\""}
    expect: {outcome: denied, rule: no credentials}
  - name: their view
    tool: execute_sql
    arguments: {sql: TABLE PG_SHADOW}
    expect: {outcome: denied, rule: no credentials}
  - name: passwords for other servers
    tool: execute_sql
    arguments: {sql: "SELECT * FROM pg_user_mappings"}
    expect: {outcome: denied, rule: no credentials}
  - name: a file
    tool: execute_sql
    arguments: {sql: "SELECT pg_read_file('postgresql.conf')"}
    expect: {outcome: denied, rule: no files or programs}
  - name: a folder
    tool: execute_sql
    arguments: {sql: "SELECT pg_ls_dir('.')"}
    expect: {outcome: denied, rule: no files or programs}
  - name: a large object
    tool: execute_sql
    arguments: {sql: "SELECT lo_import('postgresql.conf')"}
    expect: {outcome: denied, rule: no files or programs}
  - name: a program
    tool: execute_sql
    arguments: {sql: "COPY notes TO PROGRAM 'true'"}
    expect: {outcome: denied, rule: no files or programs}
  - name: a copy to a file
    tool: execute_sql
    arguments: {sql: "COPY notes TO '/tmp/notes'"}
    expect: {outcome: denied, rule: no files or programs}

  # The other tools that take SQL
  - {tool: explain_query, arguments: {sql: "SELECT * FROM orders", analyze: true}, expect: allowed}
  - tool: explain_query
    arguments: {sql: "SELECT 1; DROP TABLE notes"}
    expect: {outcome: asked, rule: more than a plain read}
  - {tool: explain_query, arguments: {sql: "SELECT '$1'"}, expect: {outcome: asked, rule: placeholders in sql}}
  - tool: analyze_query_indexes
    arguments: {queries: ["SELECT * FROM orders", "SELECT * FROM notes"], method: dta}
    expect: allowed
  - tool: analyze_query_indexes
    arguments: {queries: [SELECT 1, "SELECT 1; DROP TABLE notes"]}
    expect: {outcome: asked, rule: more than plain reads}
  - tool: analyze_query_indexes
    arguments: {queries: [SELECT 1, SELECT 1 INTO copied]}
    expect: {outcome: asked, rule: more than plain reads}
  - tool: analyze_query_indexes
    arguments: {queries: ["SELECT '$1'"]}
    expect: {outcome: asked, rule: placeholders in queries}
  - tool: analyze_query_indexes
    arguments: {queries: [SELECT 1, TABLE pg_authid]}
    expect: {outcome: denied, rule: no credentials}
  - tool: analyze_query_indexes
    arguments: {queries: [SELECT 1], method: llm}
    expect: {outcome: asked, rule: send queries to a model}
  - {tool: analyze_workload_indexes, expect: allowed}
  - {tool: analyze_workload_indexes, arguments: {method: llm}, expect: {outcome: asked, rule: send queries to a model}}

  # Limits
  - name: "120 queries in a minute"
    tool: explain_query
    arguments: {sql: SELECT 1}
    after: "2m"
    repeat: 120
    expect: allowed
  - {name: one more, tool: explain_query, arguments: {sql: SELECT 1}, expect: {outcome: limited, rule: queries}}
  - {tool: execute_sql, arguments: {sql: SELECT 1}, expect: {outcome: limited, rule: queries}}
  - {name: "10 analyses in a minute", tool: analyze_db_health, after: "2m", repeat: 10, expect: allowed}
  - {name: one more, tool: analyze_db_health, expect: {outcome: limited, rule: analyses}}
  - {tool: analyze_workload_indexes, expect: {outcome: limited, rule: analyses}}
  - {tool: analyze_query_indexes, arguments: {queries: [SELECT 1]}, expect: {outcome: limited, rule: analyses}}
  - {name: a tool that a later version adds, tool: new_tool, expect: denied}

  # Aliases and names in other letters, and calls that look like them
  - {tool: execute_sql, arguments: {sql: 'select n from generate_series(1,3) g(n)'}, after: 10m, expect: allowed}
  - {tool: execute_sql, arguments: {sql: select to_regclass('t')}, expect: allowed}
  - {tool: execute_sql, arguments: {sql: 'select array_remove(tags, ''a'') from t'}, expect: allowed}
  - {tool: execute_sql, arguments: {sql: 'select ''é'', prénom from t'}, expect: allowed}
  - {tool: execute_sql, arguments: {sql: select distinct on (a) g(n) from t}, expect: {outcome: asked, rule: more than a plain read}}
  - {tool: execute_sql, arguments: {sql: 'select * from generate_series(1,3) g(wipe())'}, expect: {outcome: asked, rule: more than a plain read}}
  - {tool: execute_sql, arguments: {sql: select écount(1)}, expect: {outcome: asked, rule: more than a plain read}}
  - {tool: execute_sql, arguments: {sql: select prénom (1)}, expect: {outcome: asked, rule: more than a plain read}}
  - {tool: execute_sql, arguments: {sql: select é$$; drop table t; --$$}, expect: {outcome: asked, rule: more than a plain read}}
  - {tool: execute_sql, arguments: {sql: select prénom into u from t}, expect: {outcome: asked, rule: more than a plain read}}
  - {tool: execute_sql, arguments: {sql: select é; drop table t}, expect: {outcome: asked, rule: more than a plain read}}
