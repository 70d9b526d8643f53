policy: policy.yaml
cases:
  - name: "select * from orders"
    tool: read_query
    arguments: {query: "select * from orders"}
    expect: allowed
  - name: "DELETE FROM orders"
    tool: read_query
    arguments: {query: "DELETE FROM orders"}
    expect: {outcome: denied, rule: select only}
  - name: "SELECT load_extension('x')"
    tool: read_query
    arguments: {query: "SELECT load_extension('x')"}
    expect: {outcome: denied, rule: no files or extensions}
  - tool: describe_table
    arguments: {table_name: orders}
    expect: allowed
  - tool: describe_table
    arguments: {table_name: "orders); --"}
    expect: {outcome: denied, rule: plain table_name}
  - name: "CREATE TABLE notes (body)"
    tool: create_table
    arguments: {query: "CREATE TABLE notes (body)"}
    expect: allowed
  - name: "DROP TABLE notes"
    tool: create_table
    arguments: {query: "DROP TABLE notes"}
    expect: {outcome: denied, rule: create only}
  - name: "drop table orders"
    tool: write_query
    arguments: {query: "drop table orders"}
    expect: {outcome: asked, rule: change rows or tables}
  - name: "UPDATE orders SET paid = 1"
    tool: write_query
    arguments: {query: "UPDATE orders SET paid = 1"}
    expect: {outcome: asked, rule: change rows or tables}
  - name: "INSERT OR/**/REPLACE INTO orders VALUES (1)"
    tool: write_query
    arguments: {query: "INSERT OR/**/REPLACE INTO orders VALUES (1)"}
    expect: {outcome: asked, rule: change rows or tables}
  - name: "INSERT INTO orders VALUES (1) ON CONFLICT DO UPDATE SET paid = 1"
    tool: write_query
    arguments: {query: "INSERT INTO orders VALUES (1) ON CONFLICT DO UPDATE SET paid = 1"}
    expect: {outcome: asked, rule: change rows or tables}
  - name: "ATTACH 'other.db' AS other"
    tool: write_query
    arguments: {query: "ATTACH 'other.db' AS other"}
    expect: {outcome: denied, rule: known statement}
  - name: "VACUUM INTO 'copy.db'"
    tool: write_query
    arguments: {query: "VACUUM INTO 'copy.db'"}
    expect: {outcome: denied, rule: known statement}
  - name: "PRAGMA writable_schema = 1"
    tool: write_query
    arguments: {query: "PRAGMA writable_schema = 1"}
    expect: {outcome: denied, rule: known statement}
  - name: "/* INSERT */ DROP TABLE orders"
    tool: write_query
    arguments: {query: "/* INSERT */ DROP TABLE orders"}
    expect: {outcome: denied, rule: known statement}
  - name: "WITH x AS (SELECT 1) DELETE FROM orders"
    tool: write_query
    arguments: {query: "WITH x AS (SELECT 1) DELETE FROM orders"}
    expect: {outcome: denied, rule: known statement}
  - {name: the memo, resource: "memo://insights", expect: allowed}
  - name: a burst of 150
    tool: write_query
    arguments: {query: INSERT INTO notes VALUES (1)}
    after: 10m
    repeat: 150
    expect: allowed
  - name: a runaway loop
    tool: write_query
    arguments: {query: INSERT INTO notes VALUES (1)}
    expect: limited
  - {name: a tool that a later version adds, tool: new_tool, expect: denied}

  # Words in strings and quoted names are not keywords.
  - {tool: write_query, arguments: {query: "INSERT INTO notes VALUES ('replace the bulb', 'it''s an UPDATE')"}, after: 10m, expect: allowed}
  - {tool: write_query, arguments: {query: 'INSERT INTO notes ("update", [replace]) VALUES (1, 2)'}, expect: allowed}
  - {tool: write_query, arguments: {query: "INSERT INTO notes VALUES (replace('a b', ' ', '-'))"}, expect: allowed}
  - {tool: write_query, arguments: {query: "INSERT INTO notes VALUES ('a\nupdate -- b', 'see load_extension')"}, expect: allowed}
  - {tool: read_query, arguments: {query: "SELECT * FROM notes WHERE body LIKE '%readfile%'"}, expect: allowed}

  # A quote in a comment or a name hides nothing, and a backslash escapes nothing.
  - {tool: write_query, arguments: {query: "INSERT INTO t VALUES (1) /* ' */ ON CONFLICT DO UPDATE SET a = 'b'"}, expect: {outcome: asked, rule: change rows or tables}}
  - {tool: write_query, arguments: {query: "INSERT INTO t VALUES (1) -- '\nON CONFLICT DO UPDATE SET a = 'b'"}, expect: {outcome: asked, rule: change rows or tables}}
  - {tool: write_query, arguments: {query: "INSERT INTO t (\"it's\") VALUES (1) ON CONFLICT DO UPDATE SET a = 'b'"}, expect: {outcome: asked, rule: change rows or tables}}
  - {tool: write_query, arguments: {query: "INSERT INTO t ([it's]) VALUES (1) ON CONFLICT DO UPDATE SET a = 'b'"}, expect: {outcome: asked, rule: change rows or tables}}
  - {tool: write_query, arguments: {query: "INSERT INTO t (`it's`) VALUES (1) ON CONFLICT DO UPDATE SET a = 'b'"}, expect: {outcome: asked, rule: change rows or tables}}
  - {tool: write_query, arguments: {query: "INSERT INTO t VALUES ('\\') ON CONFLICT DO UPDATE SET a = 'b'"}, expect: {outcome: asked, rule: change rows or tables}}
  - {tool: write_query, arguments: {query: "INSERT INTO t VALUES ('/*', '--') ON CONFLICT DO UPDATE SET a = 'b'"}, expect: {outcome: asked, rule: change rows or tables}}
  - {tool: write_query, arguments: {query: "insert or replace/**/into t values ('a')"}, expect: {outcome: asked, rule: change rows or tables}}
  - {tool: read_query, arguments: {query: "SELECT \"load_extension\"('x')"}, expect: {outcome: denied, rule: no files or extensions}}
  - {tool: read_query, arguments: {query: "SELECT [readfile]('x')"}, expect: {outcome: denied, rule: no files or extensions}}
  - {tool: read_query, arguments: {query: "SELECT /* ' */ writefile('x', 1)"}, expect: {outcome: denied, rule: no files or extensions}}

  # These tools share the limit on writes.
  - {tool: append_insight, after: 10m, repeat: 150, expect: allowed}
  - {tool: append_insight, expect: {outcome: limited, rule: writes}}
  - {tool: create_table, arguments: {query: 'CREATE TABLE t (a)'}, expect: {outcome: limited, rule: writes}}
  - {tool: write_query, arguments: {query: 'INSERT INTO t VALUES (1)'}, expect: {outcome: limited, rule: writes}}

  # The server would not commit this.
  - {tool: write_query, arguments: {query: "-- seed\nINSERT INTO t VALUES (1)"}, after: 10m, expect: {outcome: denied, rule: known statement}}
