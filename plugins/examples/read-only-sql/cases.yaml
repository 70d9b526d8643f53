plugins:
  - use: ./read-only-sql.wasm
    config:
      dialect: postgres
      tools: {query: sql}
      other_arguments: [params]
      other_tools: [list_tables]
      functions: [reports.total]

cases:
  - {tool: list_tables, expect: allowed}
  - {tool: execute, arguments: {sql: SELECT 1}, expect: {outcome: denied, rule: unlisted-tool}}

  # The SQL is in one argument, as a string.
  - {tool: query, arguments: {sql: SELECT $1, params: [7]}, expect: allowed}
  - {tool: query, expect: {outcome: denied, rule: arguments}}
  - {tool: query, arguments: {sql: [DROP TABLE t]}, expect: {outcome: denied, rule: arguments}}
  - {tool: query, arguments: {sql: SELECT 1, SQL: DROP TABLE t}, expect: {outcome: denied, rule: arguments}}
  - {tool: query, arguments: {sql: SELECT 1, query: DROP TABLE t}, expect: {outcome: denied, rule: arguments}}

  # Reads, even those that mention writing.
  - {tool: query, arguments: {sql: "select count(*), max(id) from t group by kind;"}, expect: allowed}
  - {tool: query, arguments: {sql: "SELECT 'it''s; DROP TABLE t' -- or DELETE"}, expect: allowed}
  - {tool: query, arguments: {sql: "WITH a AS (SELECT 1) SELECT * FROM a JOIN t USING (id) UNION VALUES (2)"}, expect: allowed}
  - {tool: query, arguments: {sql: "SELECT t.tags[1], doc->>'a', now()::date FROM t WHERE name ~ '\\d+'"}, expect: allowed}
  - {tool: query, arguments: {sql: "SELECT reports.total(3)"}, expect: allowed}
  - {tool: query, arguments: {sql: "EXPLAIN ANALYZE SELECT * FROM t"}, expect: allowed}

  # Writes, wherever they are.
  - {tool: query, arguments: {sql: "DELETE FROM t"}, expect: {outcome: denied, rule: write}}
  - {tool: query, arguments: {sql: "DROP TABLE t"}, expect: {outcome: denied, rule: write}}
  - {tool: query, arguments: {sql: "SET default_transaction_read_only = off"}, expect: {outcome: denied, rule: write}}
  - {tool: query, arguments: {sql: "COPY t TO 'out.csv'"}, expect: {outcome: denied, rule: write}}
  - {tool: query, arguments: {sql: "WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone"}, expect: {outcome: denied, rule: write}}
  - {tool: query, arguments: {sql: "WITH a AS (SELECT 1) INSERT INTO t SELECT * FROM a"}, expect: {outcome: denied, rule: write}}
  - {tool: query, arguments: {sql: "SELECT * INTO copied FROM t UNION SELECT 1"}, expect: {outcome: denied, rule: write}}
  - {tool: query, arguments: {sql: "EXPLAIN ANALYZE UPDATE t SET a = 1"}, expect: {outcome: denied, rule: write}}
  - {tool: query, arguments: {sql: "EXPLAIN (ANALYZE) DELETE FROM t"}, expect: {outcome: denied, rule: write}}

  # One statement.
  - {tool: query, arguments: {sql: "SELECT 1; DROP TABLE t"}, expect: {outcome: denied, rule: several-statements}}
  - {tool: query, arguments: {sql: "SELECT 1 -- one\n; COMMIT"}, expect: {outcome: denied, rule: several-statements}}

  # Locks.
  - {tool: query, arguments: {sql: "SELECT * FROM (SELECT * FROM t FOR UPDATE) a"}, expect: {outcome: denied, rule: lock}}
  - {tool: query, arguments: {sql: "SELECT * FROM t FOR SHARE"}, expect: {outcome: denied, rule: lock}}

  # Functions, however they are called.
  - {tool: query, arguments: {sql: "SELECT nextval('ids')"}, expect: {outcome: denied, rule: function}}
  - {tool: query, arguments: {sql: "SELECT 1 ORDER BY abs(lo_unlink(9))"}, expect: {outcome: denied, rule: function}}
  - {tool: query, arguments: {sql: "SELECT count(*) FILTER (WHERE lo_unlink(9) = 1)"}, expect: {outcome: denied, rule: function}}
  - {tool: query, arguments: {sql: "SELECT sum(a) OVER (ORDER BY nextval('ids')) FROM t"}, expect: {outcome: denied, rule: function}}
  - {tool: query, arguments: {sql: "SELECT 1 LIMIT nextval('ids')"}, expect: {outcome: denied, rule: function}}
  - {tool: query, arguments: {sql: "SELECT mine.lower('A')"}, expect: {outcome: denied, rule: function}}
  - {tool: query, arguments: {sql: "SELECT * FROM lo_unlink(9)"}, expect: {outcome: denied, rule: function}}
  - {tool: query, arguments: {sql: "SELECT (9).lo_unlink"}, expect: {outcome: denied, rule: function}}
  - {tool: query, arguments: {sql: "SELECT ids[1].lo_unlink FROM t"}, expect: {outcome: denied, rule: function}}
  - {tool: query, arguments: {sql: "SELECT n.lo_unlink FROM abs(9) n"}, expect: {outcome: denied, rule: function}}
  - {tool: query, arguments: {sql: "SELECT 1 OPERATOR(mine.+) 2"}, expect: {outcome: denied, rule: function}}

  # Text that a database might read differently.
  - {tool: query, arguments: {sql: "SELECT 'a\\'; DROP TABLE t; --'"}, expect: {outcome: denied, rule: ambiguous}}
  - {tool: query, arguments: {sql: "SELECT $$a$$"}, expect: {outcome: denied, rule: ambiguous}}
  - {tool: query, arguments: {sql: "SELECT 1 /* one */"}, expect: {outcome: denied, rule: ambiguous}}
  - {tool: query, arguments: {sql: "SELECT 1 -- one\r; DROP TABLE t"}, expect: {outcome: denied, rule: ambiguous}}

  # Whatever the parser does not understand in full.
  - {tool: query, arguments: {sql: ""}, expect: {outcome: denied, rule: unparsed}}
  - {tool: query, arguments: {sql: "SELEKT 1"}, expect: {outcome: denied, rule: unparsed}}
  - {tool: query, arguments: {sql: "SELECT 1 END; DROP TABLE t"}, expect: {outcome: denied, rule: unparsed}}
