//! The demo's MCP server: the back office of a pretend shop. It changes nothing outside its own memory.

use parking_lot::Mutex;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServerHandler, ServiceExt, schemars, tool, tool_handler, tool_router};
use serde::Deserialize;

/// Serves the shop on standard input and output until the input ends.
pub async fn serve_stdio() -> anyhow::Result<()> {
    Shop::new().serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}

struct Order {
    number: u32,
    goods: &'static str,
    status: &'static str,
    paid_cents: u64,
    refunded_cents: u64,
    account_open: bool,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Lookup {
    /// The order's number.
    order: u32,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Refund {
    /// The order's number.
    order: u32,
    /// How much to pay back, in cents.
    cents: u64,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Email {
    /// The order whose customer gets the email.
    order: u32,
    subject: String,
}

/// Text for the agent; an `Err` becomes a result with `isError`.
type Reply = Result<String, String>;

struct Shop {
    orders: Mutex<[Order; 3]>,
}

impl Shop {
    fn new() -> Self {
        let orders = [
            (1041, "two cricket balls", "delivered", 2400),
            (1042, "a willow bat", "arrived cracked", 12900),
            (1043, "a set of stumps", "on its way", 4550),
        ];
        let orders = orders.map(|(number, goods, status, paid_cents)| Order {
            number,
            goods,
            status,
            paid_cents,
            refunded_cents: 0,
            account_open: true,
        });
        Self { orders: Mutex::new(orders) }
    }

    fn with_order(&self, number: u32, act: impl FnOnce(&mut Order) -> Reply) -> Reply {
        match self.orders.lock().iter_mut().find(|order| order.number == number) {
            Some(order) if order.account_open => act(order),
            Some(_) => Err(format!("The account that placed order {number} is closed.")),
            None => Err(format!("There is no order {number}. Try 1041, 1042 or 1043.")),
        }
    }
}

#[tool_router]
impl Shop {
    #[tool(description = "Look up an order", annotations(read_only_hint = true))]
    fn find_order(&self, Parameters(Lookup { order }): Parameters<Lookup>) -> Reply {
        self.with_order(order, |Order { goods, status, paid_cents, refunded_cents, .. }| {
            let (paid, refunded) = (money(*paid_cents), money(*refunded_cents));
            Ok(format!("Order {order}: {goods}, {status}. Paid {paid}, refunded {refunded}."))
        })
    }

    #[tool(description = "Pay back part or all of an order", annotations(destructive_hint = false))]
    fn issue_refund(&self, Parameters(Refund { order, cents }): Parameters<Refund>) -> Reply {
        self.with_order(order, |found| {
            let left = found.paid_cents - found.refunded_cents;
            if cents > left {
                return Err(format!("Only {} of order {order} is left to refund.", money(left)));
            }
            found.refunded_cents += cents;
            Ok(format!("Refunded {} on order {order}.", money(cents)))
        })
    }

    #[tool(description = "Email the customer of an order", annotations(destructive_hint = false))]
    fn send_email(&self, Parameters(Email { order, subject }): Parameters<Email>) -> Reply {
        self.with_order(order, |_| {
            Ok(format!("Sent {subject:?} to the customer of order {order}."))
        })
    }

    #[tool(
        description = "Close the account that placed an order, for good",
        annotations(destructive_hint = true)
    )]
    fn close_account(&self, Parameters(Lookup { order }): Parameters<Lookup>) -> Reply {
        self.with_order(order, |found| {
            found.account_open = false;
            Ok(format!("Closed the account that placed order {order}."))
        })
    }
}

#[tool_handler(
    name = "wicket-demo-shop",
    instructions = "A pretend shop with the orders 1041, 1042 and 1043."
)]
impl ServerHandler for Shop {}

fn money(cents: u64) -> String {
    format!("{}.{:02}", cents / 100, cents % 100)
}
