plugins:
  - use: ./read-only-sql.wasm
    config:
      dialect: sqlite
      tools: {query: sql}

cases:
  # Reads.
  - {tool: query, arguments: {sql: "SELECT [it's], strftime('%Y', day) FROM t WHERE id = ?"}, expect: allowed}
  - {tool: query, arguments: {sql: "EXPLAIN QUERY PLAN SELECT * FROM t"}, expect: allowed}

  # Writes.
  - {tool: query, arguments: {sql: "PRAGMA user_version = 2"}, expect: {outcome: denied, rule: write}}
  - {tool: query, arguments: {sql: "ATTACH DATABASE 'other.db' AS other"}, expect: {outcome: denied, rule: write}}
  - {tool: query, arguments: {sql: "VACUUM"}, expect: {outcome: denied, rule: write}}
  - {tool: query, arguments: {sql: "SELECT * FROM main.[Pragma_Optimize]"}, expect: {outcome: denied, rule: write}}
  - {tool: query, arguments: {sql: "SELECT 1 WHERE 1 IN pragma_optimize"}, expect: denied}

  # Functions.
  - {tool: query, arguments: {sql: "SELECT load_extension('a')"}, expect: {outcome: denied, rule: function}}

  # A quote inside brackets opens no string.
  - {tool: query, arguments: {sql: "SELECT 1 AS [']; DROP TABLE t; SELECT 1 AS [']"}, expect: {outcome: denied, rule: several-statements}}

  # Nor does one inside a parameter's name.
  - {tool: query, arguments: {sql: "SELECT @a(') ; DROP TABLE t; -- ')"}, expect: denied}
  - {tool: query, arguments: {sql: "SELECT :abs(') ; DROP TABLE t; -- ')"}, expect: denied}
  - {tool: query, arguments: {sql: "WITH a AS (SELECT $1::t(')) DELETE FROM x --')) SELECT 1"}, expect: denied}
  - {tool: query, arguments: {sql: "WITH a AS (SELECT @p::t(')) DELETE FROM x --')) SELECT 1"}, expect: denied}
  - {tool: query, arguments: {sql: "WITH a AS (SELECT :p::t(')) DELETE FROM x --')) SELECT 1"}, expect: denied}
