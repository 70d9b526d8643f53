// What the API gives, as far as the console reads it.

type Role = "viewer" | "approver" | "admin";
type Session = { name: string; role: Role | null; local?: true; caller?: string; groups?: string[] };

/** A page being shown. `signal` aborts when the person leaves it. */
type Visit = { session: Session; item: string | undefined; query: URLSearchParams; signal: AbortSignal };

type Child = Node | string | number | false | null | undefined | Child[];

type Place = { id: string; seconds_left: number; votes?: number };

type Approval = {
  id: string;
  state: "pending" | "approved" | "denied" | "used" | "expired";
  created: string;
  grant: string;
  server: string;
  kind: string;
  tool: string;
  category: string;
  risk: string;
  seconds_left: number;
  asks: { plugin: string; rule: string; message: string }[];
  arguments_text: string | null;
  extras_text: string | null;
  folder?: string;
  approver: string | null;
  reason: string | null;
  standing: { until: string; any_arguments: boolean } | null;
  votes?: { approver: string; name: string | null }[];
  awaiting?: string | null;
  can_approve: boolean;
  can_deny: boolean;
  why_not: string | null;
  expires: string;
  caller_name?: string | null;
  address?: string | null;
  grant_ended?: boolean;
  withdrawn_because?: string | null;
  last_try?: { outcome: string; result: string | null; message: string | null } | null;
};

type StandingApproval = Pick<Approval, "id" | "grant" | "server" | "kind" | "tool" | "asks"> & {
  any_arguments: boolean;
  arguments: string | null;
  approver: string;
  until: string;
};

type Verdict = { plugin: string; mode: string; verdict: string; rule: string | null };
type Charge = { plugin: string; counter: string; amount: number; max: number };

type Entry = {
  id: number;
  time: string;
  kind: string;
  name: string;
  outcome: string;
  call: string | null;
  grant: string | null;
  session: string | null;
  server: string | null;
  plugin: string | null;
  rule: string | null;
  rule_text: string | null;
  approval: string | null;
  approver: string | null;
  standing: boolean;
  category: string | null;
  verdicts: Verdict[];
  charges: Charge[];
  refunded: boolean;
  repeated: boolean;
  result: string | null;
  duration_ms: number | null;
  argument_names: string[];
  arguments_omitted: "not_recorded" | "too_large" | "not_json" | null;
  arguments_text?: string | null;
  given_arguments_text?: string | null;
  claims?: object | null;
  caller_name: string | null;
  address: string | null;
  message: string | null;
  count: number | null;
  actor: string | null;
  detail: string | null;
};

type Outcome = "allowed" | "denied" | "limited" | "held" | "failed" | "withheld";
type Summary = {
  rows: number;
  counted_since: string | null;
  outages: { requests: number; first: string; latest: string; more: boolean } | null;
  bucket_seconds: number;
  buckets: ({ time: string } & Record<Outcome, number>)[];
};

type Quota = {
  counter: string;
  plugin: string;
  scope: string;
  holder: string | null;
  used: number;
  max: number;
  seconds: number;
};

type Tool = {
  name: string;
  description: string;
  category: string;
  severity: string;
  confidence: string;
  evidence: string[];
  labels: string[];
  destinations: string[];
  patterns: { id: string; why: string; answer: string }[];
  flags: { id: string; detail: string }[];
  policy: { outcome: string; plugin: string | null; rule: string | null; message: string | null };
  quotas: Quota[];
};

type Server = {
  name: string;
  transport: string;
  personal: boolean;
  health: "up" | "down" | "unknown";
  error: string | null;
  checked: string | null;
  grade: string | null;
  score: number | null;
  counts: Record<string, number> | null;
  tools?: Tool[];
  quotas?: Quota[];
  quotas_truncated?: boolean;
};

type PolicyPart = { file: string; line: number | null; digest: string; text: string };

type ChainLink = {
  source: { location: string; version: string | null; signed: boolean; followed: boolean } | null;
  policy: { digest: string; parts: PolicyPart[] } | null;
  name: string;
  shared: boolean;
  built_in: boolean;
  digest: string;
  mode: string;
  permissions: { store: boolean; rewrite: boolean; http: string[] };
  hooks_run: number;
  mean_us: number | null;
  max_us: number | null;
  faults: number;
  last_fault: { time: string; message: string; output: string | null } | null;
};

type Plugins = {
  last_reload: { time: string; error: string | null } | null;
  started: string;
  policy_warnings: string[];
  chains: { server: string; plugins: ChainLink[] }[];
};

type Trial = {
  known: boolean;
  notes: string[];
  server: string | null;
  tool: string | null;
  session: string | null;
  outcome: string;
  message: string | null;
  category: string | null;
  verdicts: Verdict[];
  charges: Charge[];
  arguments_text: string | null;
};

type Grant = {
  name: string;
  status: "active" | "expired" | "revoked";
  servers: string[] | null;
  has_policy: boolean;
  created: string;
  rotated: string | null;
  expires: string | null;
};

type GrantDetail = Grant & {
  updated: string | null;
  revision: string;
  policy: string | null;
  unknown_servers: string[];
};

type Endpoint = { url: string | null; servers: string[] };
