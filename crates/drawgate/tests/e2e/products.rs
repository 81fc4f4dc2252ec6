//! Products: chosen operations of several APIs under one context and one subscription.

use serde_json::json;

use crate::support::*;

const PRODUCT: &str = "---\n{kind: Api, name: bundle, version: 1, context: /bundle, state: published, operations: [\
    {method: GET, path: '/pets/{pet}', from: {api: pets, version: 1}}, \
    {method: POST, path: /orders, from: {api: shop, version: 1}}, {method: GET, path: /menu, from: {api: shop, version: 1}}]}\n";

fn members(pets: &Backend, shop: &Backend, mark: &str) -> String {
    let header = |name: &str| format!("policies: {{request: [{{add-header: {{name: X-Seen, value: {name}}}}}]}}");
    let of_pets = format!(
        "{}, operations: [{{method: GET, path: '/pets/{{id}}', {}}}, {{method: GET, path: /pets/audit, scopes: [audit]}}, \
         {{method: DELETE, path: '/pets/{{id}}'}}]",
        header(mark),
        header("inner")
    );
    let of_shop = "operations: [{method: POST, path: /orders, scopes: [buy, sell], any_scope: true, limits: [{requests: 2, per: 1d}]}, \
        {method: GET, path: /menu, auth: [none]}]";
    api("pets", pets, &of_pets)
        + &api_at("shop", &format!("{{url: '{}', auth: {{basic: {{username: u, password: p}}}}}}", shop.url), of_shop)
}

#[test]
fn a_product_serves_its_members_operations_as_they_are_and_no_others() {
    let (pets, shop) = (Backend::echo(), Backend::echo());
    let server = Server::with(&[PRODUCT, &members(&pets, &shop, "outer"), &application("app", &["bundle"])].concat());
    let secret = server.secret("app");
    let (token, buyer) = (server.token_for(&secret, ""), server.token_for(&secret, "sell"));
    assert_eq!(server.call("GET /bundle/1/pets/7?a=b").bearer(&token).verdict(), "200");
    assert_eq!((pets.last().target(), pets.last().all("x-seen")), ("/pets/7?a=b", vec!["outer", "inner"]));
    assert_eq!(server.call("GET /bundle/1/menu").verdict(), "200");
    assert_eq!(shop.last().header("authorization"), Some("Basic dTpw"));
    let order = |token: &str| server.call("POST /bundle/1/orders").bearer(token).verdict();
    assert_eq!(
        [order(&token), order(&buyer), order(&buyer), order(&buyer)],
        ["403 insufficient-scope", "200", "200", "429 throttled"]
    );

    let calls = pets.calls();
    for (line, verdict) in [
        ("GET /bundle/1/pets/audit", "404 no-such-operation"),
        ("GET /bundle/1/pets/AUDIT", "400 invalid-request"),
        ("DELETE /bundle/1/pets/7", "405 method-not-allowed"),
        ("GET /pets/1/pets/7", "403 not-subscribed"),
    ] {
        assert_eq!(server.call(line).bearer(&token).verdict(), verdict, "{line}");
    }
    assert_eq!(pets.calls(), calls);
    let listed = server.rest(&format!("GET /store{}", server.route("apis", "bundle"))).send().json();
    assert_eq!((listed["operations"].as_array().unwrap().len(), &listed["scopes"]), (3, &json!(["buy", "sell"])));
    assert_has(&server.apply(&server.run("export").ok()).ok(), &["No changes"]);
}

#[test]
fn a_members_change_reaches_a_product_when_that_is_deployed_and_may_not_break_it() {
    let (pets, shop) = (Backend::echo(), Backend::echo());
    let server = Server::start();
    server.apply_with("--source all", &[PRODUCT, &members(&pets, &shop, "outer")].concat()).ok();
    server.apply(&application("app", &["bundle"])).ok();
    let call = server.call("GET /bundle/1/pets/7").bearer(&server.token("app"));
    let seen = || (call.verdict(), pets.last().all("x-seen")[0].to_owned()).1;
    server.apply_with("--source all", &members(&pets, &shop, "changed")).ok();
    let product = server.rest(&format!("GET {}", server.route("apis", "bundle"))).send().json();
    assert_eq!((seen(), &product["meta"]["deployments"][0]["latest"]), ("outer".into(), &json!(false)));
    server.run("api deploy bundle 1").ok();
    assert_eq!(seen(), "changed");

    server
        .apply_with("--source all", &api("pets", &pets, "operations: [{method: GET, path: /cats}]"))
        .fails_with(&["breaks the product bundle 1"]);
    server.run("delete Api shop 1 --force").fails_with(&["products that offer its operations: 1"]);
    let taking = |from: &str| {
        format!(
            "{{kind: Api, name: more, version: 1, context: /more, operations: [{{method: GET, path: /menu, from: {from}}}]}}"
        )
    };
    server.apply(&taking("{api: bundle, version: 1}")).fails_with(&["operations[0].from", "is a product itself"]);
    server.apply(&(format!("---\n{{kind: Team, name: theirs}}\n{}", api("hidden", &shop, "team: theirs")))).ok();
    server.apply(&taking("{api: hidden, version: 1}")).fails_with(&["no API `hidden 1` that this team may use"]);
    assert_has(
        &server.apply_with("--source all --prune --force", "{kind: Plan, name: other}").ok(),
        &["- Api bundle 1", "- Api pets 1"],
    );
}
