"""Event exports."""

import json

from layouts.shop import orders, records, table


def _parameter(key, kind, value):
    return {"key": key, "value": {"string_value": None, "int_value": None} | {kind: value}}


LAYOUTS = {
    "ga4 nested": orders(
        lambda x, lines: {
            "event_date": f"{x.time:%Y%m%d}",
            "event_timestamp": str(x.unix * 10**6),
            "event_name": x.either("purchase", "remove_from_cart"),
            "user_pseudo_id": f"{x.person}.17",
            "event_params": [
                _parameter("ga_session_id", "int_value", x.unix),
                _parameter("page_title", "string_value", "Shop"),
            ],
            "ecommerce": {"transaction_id": "(not set)"},
            "device": {"category": "mobile"},
            "items": [
                {"item_id": "(not set)" if y.item % 2 else f"G{y.item}", "item_name": y.name}
                for y in lines
            ],
            **({} if x.is_guest else {"user_id": f"u{x.person}"}),
        }
    ),
    "segment": orders(
        lambda x, lines: {
            "type": "track",
            "event": x.either("Order Completed", "Order Cancelled"),
            "timestamp": x.iso,
            "userId": None if x.order % 2 else str(x.person),
            "anonymousId": f"a{x.person}",
            "receivedAt": x.iso,
            "context": {"page": {"url": "/", "title": "Shop"}, "library": {"name": "js"}},
            "properties": {"product_id": str(x.item), "name": x.name}
            if len(lines) == 1
            else {
                "order_id": x.order,
                "products": [{"product_id": y.item, "name": y.name} for y in lines],
            },
        }
    ),
    "mixpanel": records(
        lambda x: {
            "event": x.either("Purchase", "Remove from Cart"),
            "properties": {
                "time": x.unix,
                "distinct_id": f"d{x.person}",
                "$insert_id": x.row,
                "$device_id": f"v{x.order}",
                "Product ID": x.item if x.row % 2 else str(x.item),
                "price": float("nan"),
            },
        }
    ),
    "amplitude": records(
        lambda x: {
            "event_type": x.either("Song Played", "Song Skipped"),
            "event_time": f"{x.plain}.000000",
            "session_id": -1,
            "client_event_time": x.plain,
            "server_upload_time": x.plain,
            "user_id": None if x.is_guest else f"u{x.person}",
            "device_id": str(x.person),
            "event_id": x.row,
            "event_properties": {"song_id": f"s{x.item}"},
            "user_properties": {"category": "gold"},
        }
    ),
    "snowplow": table(
        lambda x: {
            "app_id": "shop",
            "collector_tstamp": x.plain,
            "derived_tstamp": x.plain,
            "event": x.either("transaction_item", "page_view"),
            "event_id": x.row,
            "user_id": "",
            "domain_userid": f"d{x.person}",
            "domain_sessionid": f"s{x.order}",
            "page_url": "/",
            "page_title": "Shop",
            "ti_orderid": x.either(x.order, ""),
            "ti_sku": x.either(f"S{x.item}", ""),
        }
    ),
    "posthog": table(
        lambda x: {
            "uuid": x.row,
            "event": x.either("purchase", "$pageview"),
            "distinct_id": f"d{x.person}",
            "timestamp": x.iso,
            "properties": json.dumps(
                {"$current_url": "/", "$session_id": f"s{x.order}"}
                | x.either({"product_id": x.item}, {})
            ),
        }
    ),
    "matomo": orders(
        lambda x, lines: {
            "idVisit": x.order,
            "visitorId": f"v{x.person}",
            "userId": None if x.is_guest else x.email,
            "serverTimestamp": x.unix + 60,
            "actionDetails": [{"type": "action", "url": "/", "timestamp": x.unix - 60}]
            + [
                {
                    "type": "ecommerceOrder",
                    "timestamp": x.unix,
                    "itemDetails": [{"itemSKU": f"S{y.item}", "itemName": y.name} for y in lines],
                }
            ]
            * (not x.is_undone),
        },
        list,
    ),
    "klaviyo": table(
        lambda x: {
            "Email": x.email,
            "Metric": x.either("Ordered Product", "Cancelled Order"),
            "Timestamp": x.unix,
            "ProductID": x.item,
            "SKU": f"K{x.item}",
            "ProductName": x.name,
        }
    ),
    "personalize": table(
        lambda x: {
            "USER_ID": x.person - 1,
            "ITEM_ID": x.item - 1,
            "TIMESTAMP": x.unix,
            "EVENT_TYPE": x.either("watch", "impression"),
        }
    ),
    "recombee": records(
        lambda x: {
            "userId": f"u{x.person}",
            "itemId": f"i{x.item}",
            "timestamp": x.unix + 0.0,
            "amount": 1,
            "recommId": None,
            "type": x.either("purchase", "cancel"),
        }
    ),
    "algolia": orders(
        lambda x, lines: {
            "eventType": "conversion",
            "eventName": "Bought",
            "userToken": f"t{x.person}",
            "timestamp": x.unix * 1000,
            "objectIDs": x.either([f"o{y.item}" for y in lines], []),
        },
        lambda every: {"events": every},
    ),
}
