plugins:
  - use: ./read-only-sql.wasm
    config:
      dialect: mysql
      tools: {query: sql}

cases:
  # Reads.
  - {tool: query, arguments: {sql: "SELECT `a#b`, IFNULL(c, 0) FROM t LIMIT 1, 2"}, expect: allowed}
  - {tool: query, arguments: {sql: "SHOW TABLES"}, expect: allowed}
  - {tool: query, arguments: {sql: "DESCRIBE t"}, expect: allowed}

  # Writes.
  - {tool: query, arguments: {sql: "REPLACE INTO t VALUES (1)"}, expect: {outcome: denied, rule: write}}
  - {tool: query, arguments: {sql: "SELECT a INTO @a FROM t"}, expect: {outcome: denied, rule: write}}
  - {tool: query, arguments: {sql: "SELECT @a := 1"}, expect: {outcome: denied, rule: write}}

  # Functions.
  - {tool: query, arguments: {sql: "SELECT GET_LOCK('a', 9)"}, expect: {outcome: denied, rule: function}}

  # Comments that run, and comments that are none.
  - {tool: query, arguments: {sql: "SELECT 1 /*! INTO OUTFILE 'out' */"}, expect: {outcome: denied, rule: ambiguous}}
  - {tool: query, arguments: {sql: "SELECT 1 /*M! , SLEEP(9) */"}, expect: {outcome: denied, rule: ambiguous}}
  - {tool: query, arguments: {sql: "SELECT 1 --SLEEP(9)"}, expect: {outcome: denied, rule: ambiguous}}
  - {tool: query, arguments: {sql: "SELECT 1 # one"}, expect: {outcome: denied, rule: ambiguous}}
  - {tool: query, arguments: {sql: "SELECT * FROM t INTO OUTFILE 'out'"}, expect: denied}
  - {tool: query, arguments: {sql: "SELECT * FROM t LOCK IN SHARE MODE"}, expect: denied}
