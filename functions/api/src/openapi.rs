//! The OpenAPI document, made from the table of routes.

use hookwell_shared::domain::credential::Access;
use hookwell_shared::domain::idempotency;
use serde_json::{Value, json};
use utoipa::PartialSchema;

use crate::problem::PROBLEM_TYPE;
use crate::{Problem, routes};

/// Each operation has its access rule in `x-access`.
pub fn openapi() -> Value {
    let mut document = json!({
        "openapi": "3.1.0",
        "info": { "title": "Hookwell", "version": env!("CARGO_PKG_VERSION") },
        "paths": {},
        "components": {
            "schemas": { "Problem": Problem::schema() },
            "responses": { "Problem": {
                "description": "`code` is stable, and `detail` names the field and the cure.",
                "content": { PROBLEM_TYPE: { "schema": { "$ref": "#/components/schemas/Problem" } } },
            } },
            "securitySchemes": { "bearer": { "type": "http", "scheme": "bearer" } },
        },
    });
    for (access, (schemas, paths, _)) in routes::table() {
        for (name, schema) in schemas {
            document["components"]["schemas"][name] = json!(schema);
        }
        for (path, item) in paths.paths {
            let Value::Object(operations) = json!(item) else { continue };
            for (method, mut operation) in operations {
                complete(&mut operation, &method, &path, access);
                document["paths"][&path][method] = operation;
            }
        }
    }
    document
}

/// Adds what follows from the method, the path and the access rule, so that no route can state it wrongly.
fn complete(operation: &mut Value, method: &str, path: &str, access: Access) {
    let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let in_path = names
        .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": path_schema(name) }));
    let mut in_query = operation["parameters"].as_array().cloned().unwrap_or_default();
    in_query.iter_mut().for_each(|parameter| parameter["allowEmptyValue"] = true.into());
    let in_header = (method == "post").then(|| {
        json!({
            "name": idempotency::HEADER,
            "in": "header",
            "description": "A repeat with the same credential, path and key within 24 hours has the first one's \
                effect and answer. Another body is a 409.",
            "schema": { "type": "string", "pattern": "^[ -~]{0,256}$" },
        })
    });
    operation["parameters"] = in_path.chain(in_query).chain(in_header).collect();
    operation["x-access"] = json!(access);
    operation["security"] = match access {
        Access::Public => return,
        Access::Catalog => json!([{ "bearer": [] }, {}]),
        _ => json!([{ "bearer": [] }]),
    };
    for status in ["400", "401", "403", "404", "409", "413", "429", "503"] {
        operation["responses"][status] = json!({ "$ref": "#/components/responses/Problem" });
    }
}

fn path_schema(name: &str) -> Value {
    match name {
        "seq" => json!({ "type": "integer", "minimum": 1 }),
        "tenant" => json!({ "type": "string", "pattern": "^([A-Za-z0-9][A-Za-z0-9._:-]{0,127}|_ops)$" }),
        "event" => json!({ "type": "string", "pattern": "^[A-Za-z0-9_.:/ -]{1,128}$" }),
        _ => json!({ "type": "string", "pattern": "^[A-Za-z0-9._-]{1,64}$" }),
    }
}
