"""Runs BigQuery requests on ZetaSQL, Google's own SQL engine.

Each line of input is {"request": a jobs.query body, "tables": {name: {"fields", "rows"}}}.
Each line of output is {"rows": [text]} for a query of one string column, or {"error": text}.
"""

import json
import sys
from datetime import date, datetime
from typing import Any

import wasmtime
from zetasql import types
from zetasql.core import ZetaSqlLocalService, wasm_client
from zetasql.core.exceptions import ZetaSQLError
from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as service
from zetasql.wasi._pb2.zetasql.public import options_pb2, type_pb2

Json = dict[str, Any]

KINDS = {
    "STRING": type_pb2.TYPE_STRING,
    "INTEGER": type_pb2.TYPE_INT64,
    "INT64": type_pb2.TYPE_INT64,
    "BOOLEAN": type_pb2.TYPE_BOOL,
    "BOOL": type_pb2.TYPE_BOOL,
    "TIMESTAMP": type_pb2.TYPE_TIMESTAMP,
    "DATE": type_pb2.TYPE_DATE,
}


def cached_config() -> wasmtime.Config:
    """Compiling the engine takes a minute, so the result is kept."""
    config = wasmtime.Config()
    config.cache = True
    return config


def set_type(target: Any, field: Json) -> None:
    if field.get("mode") == "REPEATED":
        target.type_kind = type_pb2.TYPE_ARRAY
        set_type(target.array_type.element_type, field | {"mode": None})
    elif field["type"] == "RECORD":
        target.type_kind = type_pb2.TYPE_STRUCT
        for inner in field["fields"]:
            set_type(target.struct_type.field.add(field_name=inner["name"]).field_type, inner)
    else:
        target.type_kind = KINDS[field["type"]]


def set_value(target: Any, field: Json, value: Any) -> None:
    kind = KINDS.get(field["type"])
    target.SetInParent()
    if field.get("mode") == "REPEATED":
        # BigQuery stores a missing list as an empty one.
        target.array_value.SetInParent()
        for item in value or []:
            set_value(target.array_value.element.add(), field | {"mode": None}, item)
    elif value is None:
        return
    elif field["type"] == "RECORD":
        for inner in field["fields"]:
            set_value(target.struct_value.field.add(), inner, value.get(inner["name"]))
    elif kind == type_pb2.TYPE_INT64:
        target.int64_value = int(value)
    elif kind == type_pb2.TYPE_BOOL:
        target.bool_value = value in (True, "true")
    elif kind == type_pb2.TYPE_TIMESTAMP:
        target.timestamp_value.FromDatetime(datetime.fromisoformat(value))
    elif kind == type_pb2.TYPE_DATE:
        target.date_value = (date.fromisoformat(value) - date(1970, 1, 1)).days
    else:
        target.string_value = value


def add_parameter(query: Any, parameter: Json) -> None:
    name, kind, given = parameter["name"], parameter["parameterType"], parameter["parameterValue"]
    if kind["type"] == "ARRAY":
        field = {"type": kind["arrayType"]["type"], "mode": "REPEATED"}
        value = [item["value"] for item in given["arrayValues"]]
    else:
        field, value = {"type": kind["type"]}, given["value"]
    set_type(query.options.query_parameters.add(name=name).type, field)
    set_value(query.params.add(name=name).value, field, value)


def add_table(query: Any, name: str, table: Json) -> None:
    columns = query.simple_catalog.table.add(name=name).column
    for field in table["fields"]:
        set_type(columns.add(name=field["name"]).type, field)
    data = query.table_content[name].table_data
    data.SetInParent()
    for row in table["rows"]:
        cells = data.row.add().cell
        for field in table["fields"]:
            set_value(cells.add(), field, row.get(field["name"]))


def answer(engine: Any, language: Any, request: Json, tables: Json) -> Json:
    query = service.EvaluateQueryRequest(sql=request["query"])
    query.options.language_options.CopyFrom(language)
    query.options.default_timezone = "UTC"
    query.options.prune_unused_columns = True
    query.simple_catalog.name = "bigquery"
    query.simple_catalog.builtin_function_options.language_options.CopyFrom(language)
    for parameter in request["queryParameters"]:
        add_parameter(query, parameter)
    for name, table in tables.items():
        add_table(query, name, table)
    try:
        result = engine.call_grpc_func(
            "ZetaSqlLocalService_EvaluateQuery", query, service.EvaluateQueryResponse
        )
    except ZetaSQLError as error:
        return {"error": str(error)}
    return {"rows": [row.cell[0].string_value for row in result.content.table_data.row]}


def main() -> None:
    wasm_client.Config = cached_config
    engine = ZetaSqlLocalService.get_instance().wasm_client
    language = types.LanguageOptions.maximum_features().to_proto()
    language.product_mode = options_pb2.PRODUCT_EXTERNAL
    language.reserved_keywords.append("QUALIFY")
    for line in sys.stdin:
        print(json.dumps(answer(engine, language, **json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
