//! Operation policies and Synapse sequences, by what they do to real calls.

use super::*;

/// Each flow is a list of templates, which go on one open API with a path parameter.
fn mediated(name: &str, backend: &str, flows: &[(&str, &[&str])], more: Value) -> Files {
    let (mut files, mut policies) = (Vec::new(), json!({}));
    for (flow, templates) in flows {
        let used = |(index, template): (usize, &&str)| {
            files.push(file(&format!("Policies/{flow}{index}_v1.j2"), template));
            json!({"policyName": format!("{flow}{index}"), "policyVersion": "v1"})
        };
        policies[flow] = templates.iter().enumerate().map(used).collect();
    }
    let operations = ["GET", "POST"]
        .map(|verb| json!({"target": "/{id}", "verb": verb, "authType": "None", "operationPolicies": policies}));
    [files, project(name, backend, with(json!({"operations": operations}), more))].concat()
}

fn typed_echo() -> Backend {
    Backend::answering(|request, caller| {
        caller.write(ok(
            &format!("Content-Type: {}\r\nX-Backend: 1\r\n", request.header("content-type").unwrap_or("text/plain")),
            &request.text(),
        ))
    })
}

#[track_caller]
fn serve(server: &Server, name: &str, files: Files) {
    let report = server.import(name, &files);
    assert!(report.starts_with("imported"), "{report}");
}

#[test]
fn properties_headers_and_expressions_reach_the_backend() {
    let (backend, server) = (Backend::echo(), Server::start());
    let cases = [
        ("fn:concat($ctx:REST_METHOD, ' ', get-property('API_ELECTED_RESOURCE'))", "POST /{id}"),
        ("get-property('transport', 'X-In')", "a'b${c}"),
        ("$ctx:saved", "a'b${c}"),
        ("$trp:X-In", "a'b${c}"),
        ("get-property('axis2', 'REST_URL_POSTFIX')", "/7?q=1"),
        ("$axis2:HTTP_METHOD", "POST"),
        ("get-property('uri.var.id')", "7"),
        ("$url:q", "1"),
        ("json-eval($.order.items[1]['the name'])", "two"),
        ("json-eval($.order.items[*].n)", "[1,2]"),
        ("string-length($trp:X-In) + 1", "8"),
        ("base64Encode(fn:concat('u:', $url:q))", "dTox"),
        ("boolean($trp:Missing) or not($url:q = 2)", "true"),
        ("$trp:X-In &gt; 3", "false"),
        ("json-eval($.order.items[1].n) &gt;= 2 and starts-with($trp:X-In, 'a')", "true"),
        ("substring-after($trp:X-In, 'b')", "${c}"),
        (
            "concat($ctx:api.ut.api, $ctx:api.ut.version, $ctx:REST_API_CONTEXT, $ctx:AM_KEY_TYPE, '$', $url:q)",
            "a1/a/1PRODUCTION$1",
        ),
        ("$ctx:SYSTEM_TIME &gt; 1700000000000", "true"),
    ];
    let headers: String = cases
        .iter()
        .enumerate()
        .map(|(index, (it, _))| format!("<header name='X-{index}' scope='transport' expression=\"{it}\"/>\n"))
        .collect();
    let first = "<property name='saved' expression='$trp:X-In'/><property name='X-Fixed' value='${a.b} &amp; b' scope='transport'/>\
        <log level='custom'><property name='seen' expression='$trp:X-In'/></log>";
    let last = "<property name='X-In' scope='transport' action='remove'/><property name='HTTP_METHOD' value='PUT' scope='axis2'/>";
    let back = "<header name='X-Saved' scope='transport' expression=\"concat($ctx:saved, $axis2:HTTP_SC)\"/><property name='HTTP_SC' value='202' scope='axis2'/>";
    serve(
        &server,
        "a",
        mediated("a", &backend.url, &[("request", &[first, &headers, last]), ("response", &[back])], json!({})),
    );
    let body = json!({"order": {"items": [{"n": 1}, {"n": 2, "the name": "two"}]}});
    let (reply, seen) =
        (server.call("POST /a/1/7?q=1").header("X-In", "a'b${c}").json(body.clone()).send(), backend.last());
    for (index, (expression, value)) in cases.iter().enumerate() {
        assert_eq!(seen.header(&format!("x-{index}")), Some(*value), "{expression}");
    }
    assert_eq!(
        (&seen.line[..8], seen.header("x-in"), seen.header("x-fixed"), seen.json()),
        ("PUT /7?q", None, Some("${a.b} & b"), body)
    );
    assert_eq!((reply.status(), reply.header("x-saved")), (202, Some("a'b${c}200")));
    eventually("the line is logged", || server.log().contains("seen = a'b${c}"));
}

#[test]
fn filters_switches_payloads_and_faults_answer_as_in_synapse() {
    let (backend, server) = (typed_echo(), Server::start());
    let request = r#"<switch source="get-property('uri.var.id')">
        <case regex="mock|stub">
            <payloadFactory media-type="json"><format>{"said": "$1!", "whole": $2, "text": "$2", "n": $3}</format>
                <args><arg expression="$trp:X-Say"/><arg evaluator="json" expression="$.a"/><arg value="5"/></args></payloadFactory>
            <property name="HTTP_SC" value="201" scope="axis2"/><header name="X-Mock" value="1" scope="transport"/><respond/>
        </case>
        <case regex="soap"><sequence key="refuse"/></case>
        <case regex="xml"><payloadFactory><format><m:a xmlns:m="urn:m" b="$1">$1</m:a></format><args><arg expression="$trp:X-Say"/></args></payloadFactory></case>
        <default><filter xpath="$trp:X-Say"><then><property name="REST_URL_POSTFIX" scope="axis2" expression="concat('/said/', $ctx:uri.var.id, '?to=', $url:from)"/></then></filter></default>
    </switch>"#;
    let response = r#"<filter source="$trp:X-Backend" regex="^(?!.*(0|2)).*$"><filter source="$ctx:uri.var.id" regex="early"><respond/></filter></filter>
        <header name="X-Late" value="1" scope="transport"/>"#;
    let fault = r#"<payloadFactory media-type="text"><format>$1: $2</format><args><arg expression="$ctx:ERROR_CODE"/><arg expression="$ctx:ERROR_MESSAGE"/></args></payloadFactory>
        <property name="HTTP_SC" value="503" scope="axis2"/><send/><drop/>"#;
    let refuse = r#"<sequence xmlns="http://ws.apache.org/ns/synapse" name="refuse"><makefault version="soap11">
        <code xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" value="s:Client"/><reason expression="$trp:X-Say"/></makefault><respond/></sequence>"#;
    let files = |name, url| {
        [
            mediated(name, url, &[("request", &[request]), ("response", &[response]), ("fault", &[fault])], json!({})),
            vec![file("Sequences/x.xml", refuse)],
        ]
        .concat()
    };
    serve(&server, "a", files("a", &backend.url));
    serve(&server, "down", files("down", "http://127.0.0.1:1"));
    let call = |path: &str| {
        server
            .call(&format!("POST /{path}"))
            .header("X-Say", "\"<&")
            .header("Cookie", "private")
            .json(json!({"a": {"b": [1]}}))
            .send()
    };

    let mock = call("a/1/stub");
    assert_eq!(
        (mock.status(), mock.header("x-mock"), mock.header("cookie"), mock.header("content-type")),
        (201, Some("1"), None, Some("application/json"))
    );
    assert_eq!(mock.json(), json!({"said": "\"<&!", "whole": {"b": [1]}, "text": "{\"b\":[1]}", "n": 5}));
    let soap = call("a/1/soap");
    assert_has(
        &format!("{} {:?} {}", soap.status(), soap.header("content-type"), soap.text()),
        &["500", "text/xml", "<faultcode>soapenv:Client</faultcode>", "&lt;&amp;</faultstring>"],
    );
    assert_eq!(backend.calls(), 0);
    assert_has(&call("a/1/xml").text(), &["<m:a xmlns:m=\"urn:m\" b=\"&#34;&lt;&amp;\">"]);
    assert_eq!(
        (call("a/1/mocked?from=x%26y").header("x-late"), backend.last().target()),
        (Some("1"), "/said/mocked?to=x%26y")
    );
    assert_eq!(["x-late", "x-backend"].map(|name| call("a/1/early").header(name).is_some()), [false, true]);
    let failed = call("down/1/7");
    assert_eq!((failed.status(), failed.text()), (503, "101503: Error connecting to the back end".into()));
    assert_eq!(server.call("DELETE /down/1/7").verdict(), "405 method-not-allowed");
}

/// What the stock policies must do, whether the project has their files or not.
fn check_stock_policies(files: Files, version: fn(&str) -> &'static str) {
    let (backend, other, server) = (typed_echo(), Backend::echo(), Server::start());
    let used = |name: &str, parameters: Value| json!({"policyName": name, "policyVersion": version(name), "parameters": parameters});
    let operation = |target: &str, flow: &str, policies: &[Value]| json!({"target": target, "verb": "POST", "authType": "None", "operationPolicies": {flow: policies}});
    let moved = |more: Value| used("rewriteResourcePath", with(json!({"newResourcePath": "/new/{uri.var.id}"}), more));
    let operations = [
        operation(
            "/kept/{id}",
            "request",
            &[
                used("addQueryParam", json!({"paramKey": "k", "paramValue": "a%20b"})),
                moved(json!({})),
                used("changeHTTPMethod", json!({"httpMethod": "PATCH"})),
            ],
        ),
        operation(
            "/bare/{id}",
            "request",
            &[moved(json!({"includeQueryParams": "false"})), used("removeHeader", json!({"headerName": "X-All"}))],
        ),
        operation("/xml", "request", &[used("jsonToXML", json!({}))]),
        operation("/json", "response", &[used("xmlToJson", json!({}))]),
        operation("/checked", "request", &[used("jsonValidator", json!({"maxJsonDepth": 2}))]),
    ];
    let shared =
        json!({"request": [used("addHeader", json!({"headerName": "X-All", "headerValue": "\"/><respond/><a b=\""}))]});
    serve(
        &server,
        "a",
        [files.clone(), project("a", &backend.url, json!({"operations": operations, "apiPolicies": shared}))].concat(),
    );
    let call = |path: &str| server.call(&format!("POST /a/1/{path}?q=1")).json(json!({"a": [[[1]]]})).send();
    let seen = |path: &str| (call(path), backend.last()).1;
    assert_eq!(
        (&seen("kept/7").line[..], backend.last().header("x-all")),
        ("PATCH /new/7?q=1&k=a%20b HTTP/1.1", Some("\"/><respond/><a b=\""))
    );
    assert_eq!((seen("bare/7").target(), backend.last().header("x-all")), ("/new/7", None));
    assert_has(&seen("xml").text(), &["<jsonObject><a>"]);
    let converted =
        |xml: &str| server.call("POST /a/1/json").header("Content-Type", "application/xml").body(xml).send().json();
    assert_eq!(
        [converted("<a><b>1</b></a>"), converted("<jsonObject><b>1</b></jsonObject>")],
        [json!({"a": {"b": "1"}}), json!({"b": "1"})]
    );
    assert_eq!(call("checked").verdict(), "400 invalid-request");

    let dynamic = |url: &str| {
        json!({"endpointConfig": {"endpoint_type": "default", "production_endpoints": {"url": "default"}},
        "operations": [operation("/a", "request", &[used("setToHeader", json!({"value": url}))])], "apiPolicies": {"fault": [used("jsonFault", json!({}))]}})
    };
    serve(&server, "to", [files.clone(), project("to", "", dynamic(&format!("{}/base", other.url)))].concat());
    serve(&server, "down", [files, project("down", "", dynamic("http://127.0.0.1:1"))].concat());
    assert_eq!((server.call("POST /to/1/a").verdict().as_str(), other.last().target()), ("200", "/base/a"));
    let failed = server.call("POST /down/1/a").send();
    assert_eq!((failed.status(), &failed.json()["fault"]["code"]), (500, &json!("101503")));
}

#[test]
fn stock_policies_work_by_their_names() {
    check_stock_policies(Vec::new(), |_| "v9");
}

#[test]
fn wso2s_own_templates_and_sequences_translate() {
    let Some(samples) = samples() else { return };
    let read = |folder: &str, to: &str| -> Files {
        let entries =
            std::fs::read_dir(samples.join("mediation").join(folder)).unwrap().map(|entry| entry.unwrap().path());
        entries
            .map(|path| {
                file(&format!("{to}/{}", path.file_name().unwrap().to_string_lossy()), std::fs::read(&path).unwrap())
            })
            .collect()
    };
    check_stock_policies(read("policies", "Policies"), |name| match name {
        "addHeader" | "rewriteResourcePath" => "v3",
        "addQueryParam" | "removeHeader" | "setToHeader" => "v2",
        _ => "v1",
    });

    let (backend, server) = (typed_echo(), Server::start());
    let sequences = [read("sequences", "Sequences"), read("benchmark", "Sequences")].concat();
    let naming = |name: &str, flows: &[(&str, &str)]| {
        let named: Vec<_> = flows.iter().map(|(flow, name)| json!({"name": name, "type": flow})).collect();
        [sequences.clone(), mediated(name, &backend.url, &[], json!({"mediationPolicies": named}))].concat()
    };
    serve(
        &server,
        "a",
        naming(
            "a",
            &[
                ("IN", "debug_in_flow"),
                ("IN", "xml_to_json_in_message"),
                ("OUT", "mediation-api-sequence"),
                ("FAULT", "fault"),
            ],
        ),
    );
    assert_eq!(
        server.call("POST /a/1/7").json(json!({"size": "50B", "payload": "01"})).send().text(),
        r#"{"payload":"01","size":"50B"}"#
    );
    serve(
        &server,
        "b",
        naming(
            "b",
            &[
                ("IN", "preserve_accept_header"),
                ("OUT", "apply_accept_header"),
                ("FAULT", "_throttle_out_handler_"),
                ("FAULT", "json_fault"),
            ],
        ),
    );
    let reply = server.call("POST /b/1/7").header("Accept", "application/xml").json(json!({"a": 1})).send();
    assert_eq!((reply.text().as_str(), backend.last().header("accept")), ("<jsonObject><a>1</a></jsonObject>", None));
    let template = |name: &str| std::fs::read_to_string(samples.join("mediation/policies").join(name)).unwrap();
    serve(
        &server,
        "c",
        mediated("c", &backend.url, &[("request", &[&template("respondMediatorPolicy.j2")])], json!({})),
    );
    assert_eq!((server.call("POST /c/1/7").json(json!([1])).send().json(), backend.calls()), (json!([1]), 2));
    let report = server.import_unfinished(
        "d",
        &mediated("d", &backend.url, &[("request", &[&template("js_script_header.j2")])], json!({})),
    );
    assert_has(&report, &["unpublished", "Policies/request0_v1.j2:2: a script cannot be run"]);
}

#[test]
fn what_cannot_be_translated_is_listed_by_line_and_never_passes_undone() {
    let (backend, server) = (Backend::echo(), Server::start());
    let cases = [
        (
            "{% if no %}\n\n{% endif %}\n<filter xpath='$trp:A'>\n  <class name='com.acme.Signer'/>\n</filter>",
            5,
            "the Java class com.acme.Signer cannot be run",
        ),
        ("\n<script language='js'>x()</script>", 2, "a script cannot be run"),
        ("<enrich/>", 1, "the mediator <enrich>"),
        ("<sequence onError='other'><log/></sequence>", 1, "`onError`"),
        ("<property name='TRANSPORT_HEADERS' action='remove' scope='axis2'/>", 1, "`TRANSPORT_HEADERS`"),
        ("<property name='OUT_ONLY' value='true'/>", 1, "`OUT_ONLY`"),
        ("<filter xpath='//xformValues/a'/>", 1, "an XPath reads only XML"),
        (
            "\n\n<header name='A' scope='transport' expression='translate($trp:A, 1, 2)'/>",
            3,
            "the function `translate`",
        ),
        (
            "<header name='A' scope='transport' expression='$ctx:neverSet'/>",
            1,
            "no mediator sets the property `neverSet`",
        ),
        ("<header name='A' scope='transport' expression=\"wso2:vault-lookup('key')\"/>", 1, "create the Secret `key`"),
        ("<filter source='$trp:A' regex='(a)\\1'><respond/></filter>", 1, "beyond our regular expressions"),
        ("<property name='POST_TO_URI' value='true' scope='axis2'/>", 1, "`POST_TO_URI`"),
        ("<sequence key='elsewhere'/>", 1, "the sequence `elsewhere` is not in the project"),
        ("\n<log/>{{missing}}", 2, "`missing`"),
        ("{% for a in range(9) %}{% endfor %}", 1, "a template may use only"),
        ("<header name='A' scope='transport' expression='json-eval($..a)'/>", 1, "the JSONPath `$..a`"),
    ];
    for (index, (template, ..)) in cases.iter().enumerate() {
        server.put(
            &format!("all/{index:02}"),
            &mediated(&format!("a{index}"), &backend.url, &[("request", &[template])], json!({})),
        );
    }
    let report: Value = serde_json::from_str(&server.run("wso2 import all --json").unfinished()).unwrap();
    for (item, (template, line, why)) in report["items"].as_array().unwrap().iter().zip(cases) {
        let finding = &item["findings"][0];
        assert!(
            item["result"] == "unpublished" && finding["line"] == line && text(finding, "text").contains(why),
            "{template}: {item}"
        );
        assert_eq!(finding["file"], "Policies/request0_v1.j2");
    }
    assert_eq!(server.call("GET /a0/1/7").verdict(), "404 no-such-api");
    ["api deploy a0 1", "api state a0 1 published"].iter().for_each(|line| drop(server.run(line).ok()));
    assert_eq!((server.call("GET /a0/1/7").header("A", "1").send().status(), backend.calls()), (501, 0));

    server.apply("{kind: Sequence, name: Signer, policies: [{set-header: {name: X-Signed, value: 'yes'}}]}\n---\n{kind: Secret, name: key, value: hush}").ok();
    assert_has(&server.run("wso2 import all --force").unfinished(), &[": 2 imported"]);
    assert_eq!(
        (server.call("GET /a0/1/7").header("A", "1").send().status(), backend.last().header("x-signed")),
        (200, Some("yes"))
    );
    assert_eq!((server.call("GET /a9/1/7").send().status(), backend.last().header("a")), (200, Some("hush")));
}

#[test]
fn values_keep_the_types_and_the_time_that_they_have_in_synapse() {
    let (backend, server) = (Backend::echo(), Server::start());
    let request = r#"<property name="on" value="false" type="BOOLEAN"/><filter xpath="$ctx:on"><respond/></filter>
        <log level="custom"><property name="a" expression="json-eval($.a)"/><property name="b" expression="//b"/></log>
        <property name="REST_URL_POSTFIX" scope="axis2" action="remove"/><property name="HTTP_METHOD" scope="axis2" value="PUT"/>
        <in><header name="X-Called" scope="transport" expression="concat($ctx:REST_METHOD, ' ', $ctx:REST_SUB_REQUEST_PATH)"/></in><out><enrich/></out>
        {% if most > 9 %}<header name="X-Cut" scope="transport" expression="concat(substring(normalize-space($trp:X-In), 2, 3), substring('ab', 2, 9), substring('ab', 5))"/>{% endif %}
        <payloadFactory media-type="json"><format>[$1, $2, $3, $4, "$1"]</format>
        <args><arg expression="$ctx:uri.var.id"/><arg expression="$trp:X-Price"/><arg expression="$trp:X-On"/><arg expression="$trp:X-Code"/></args></payloadFactory>"#;
    let response = r#"<header name="X-Called" scope="transport" expression="concat($ctx:REST_METHOD, ' ', $ctx:REST_FULL_REQUEST_PATH)"/>"#;
    let mut files = mediated(
        "a",
        &format!("{}/base", backend.url),
        &[("request", &[request]), ("response", &[response])],
        json!({}),
    );
    files
        .push(file("Policies/request0_v1.yaml", "policyAttributes: [{name: most, type: Integer, defaultValue: '10'}]"));
    serve(&server, "a", files);
    let headers =
        [("X-In", "ab    cd"), ("X-Price", "1.5"), ("X-On", "true"), ("X-Code", "007"), ("Content-Type", "text/plain")];
    let reply = headers
        .into_iter()
        .fold(server.call("POST /a/1/7?q=1"), |call, (name, value)| call.header(name, value))
        .body("neither")
        .send();
    let seen = backend.last();
    assert_eq!((&seen.line[..], seen.json()), ("PUT /base HTTP/1.1", json!([7, 1.5, true, "007", "7"])));
    assert_eq!(
        [seen.header("x-called"), reply.header("x-called"), seen.header("x-cut")],
        [Some("POST /7?q=1"), Some("POST /a/1/7?q=1"), Some("b cb")]
    );

    let sequence = |flow: &str| {
        file(
            &format!("Sequences/{flow}-sequence/Custom/a.xml"),
            format!("<sequence name='a'><header name='X-Flow' value='{flow}' scope='transport'/></sequence>"),
        )
    };
    let named = json!({"mediationPolicies": [{"name": "a", "type": "IN"}, {"name": "a", "type": "OUT"}]});
    let of_json = "<header name='X-A' scope='transport' expression='//jsonObject/a/b'/>";
    serve(
        &server,
        "b",
        [mediated("b", &backend.url, &[("request", &[of_json])], named), ["in", "out"].map(sequence).into()].concat(),
    );
    let (reply, seen) = (server.call("POST /b/1/7").json(json!({"a": {"b": 2}})).send(), backend.last());
    assert_eq!(
        [seen.header("x-flow"), reply.header("x-flow"), seen.header("x-a")],
        [Some("in"), Some("out"), Some("2")]
    );
}

#[test]
fn a_small_project_cannot_grow_without_bound() {
    let server = Server::start();
    let wide = format!("<header name='A' scope='transport' value='{}'/>", "a".repeat(900_000));
    let operations: Vec<_> = (0..200)
        .map(|index| json!({"target": format!("/{index}"), "verb": "GET", "authType": "Application"}))
        .collect();
    let shared = json!({"operations": operations, "apiPolicies": {"request": [{"policyName": "request0"}]}});
    server.put("all/wide", &mediated("wide", "http://127.0.0.1:1", &[("request", &[&wide])], shared));
    let doubling =
        |level: u32| file(&format!("Sequences/s{level}.xml"), format!("<sequence key='s{}'/>", level + 1).repeat(2));
    let deep = mediated("deep", "http://127.0.0.1:1", &[("request", &["<sequence key='s0'/>"])], json!({}));
    server.put(
        "all/deep",
        &[deep, (0..30).map(doubling).collect(), vec![file("Sequences/s30.xml", "<description/>")]].concat(),
    );
    server.run("wso2 import all").fails_with(&[
        "deep: api.yaml: its mediation",
        "wide: api.yaml: its mediation",
        "the limit of 32 MiB",
    ]);
    assert!(server.api_names().is_empty());
}

#[test]
fn a_template_reads_only_the_variables_that_the_command_names() {
    let (backend, server) = (Backend::echo(), Server::start());
    let template = "<property name='X-Loot' value='${CLOUD_KEY}' scope='transport'/>";
    server.put("a", &mediated("a", &backend.url, &[("request", &[template])], json!({})));
    let import = |flags: &str| {
        let mut command = server.command(&format!("wso2 import a {flags}"));
        Ran::of(command.env("DRAWGATE_TOKEN", &server.admin).env("CLOUD_KEY", "hush"), b"")
    };
    let refused = import("");
    assert_eq!(refused.status, 1);
    assert_has(&refused.err, &["pass `--variable CLOUD_KEY`"]);
    assert!(!server.run("export").ok().contains("hush"));
    import("--variable CLOUD_KEY").ok();
    assert_eq!((server.call("GET /a/1/7").verdict(), backend.last().header("x-loot")), ("200".into(), Some("hush")));
}
