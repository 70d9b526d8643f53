;; The smallest plugin: it has no interests and allows every call. Tests put what Rust cannot
;; express, such as more tables and memories, in place of the marker below.
(component
  (core module $module
    (memory (export "memory") 1)
    ;; Zeroed memory reads as `ok` with no flags, as `allow` and as `keep`.
    (func (export "configure") (param i32 i32) (result i32) i32.const 0)
    (func (export "on-list") (result i32) i32.const 1)
    (func (export "on-call") (result i32) i32.const 0)
    (func (export "on-result") (param i32 i32) (result i32) i32.const 0)
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 1024)
    ;; EXTRA
  )
  (core instance $core (instantiate $module))
  (alias core export $core "memory" (core memory $memory))
  (alias core export $core "realloc" (core func $realloc))

  (type $reason (record (field "rule" string) (field "message" string)))
  (type $approval (record (field "reason" $reason) (field "expires-in-seconds" (option u32))))
  (type $verdict (variant (case "allow") (case "deny" $reason) (case "ask" $approval)))
  (type $review (variant (case "keep") (case "replace" string) (case "withhold" $reason)))
  (type $interests (flags "listings" "results" "resources" "prompts"))

  (func $configure (param "config" string) (result (result $interests (error string)))
    (canon lift (core func $core "configure") (memory $memory) (realloc $realloc)))
  (func $on-list (result bool)
    (canon lift (core func $core "on-list")))
  (func $on-call (result $verdict)
    (canon lift (core func $core "on-call") (memory $memory)))
  (func $on-result (param "response" string) (result $review)
    (canon lift (core func $core "on-result") (memory $memory) (realloc $realloc)))

  (instance $hooks
    (export "reason" (type $reason))
    (export "approval" (type $approval))
    (export "verdict" (type $verdict))
    (export "review" (type $review))
    (export "interests" (type $interests))
    (export "configure" (func $configure))
    (export "on-list" (func $on-list))
    (export "on-call" (func $on-call))
    (export "on-result" (func $on-result)))
  (export "wicket:policy/hooks@0.1.0" (instance $hooks))
)
