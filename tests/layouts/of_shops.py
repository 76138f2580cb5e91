"""Order exports."""

from layouts.shop import orders, table

LAYOUTS = {
    "status on the first line": table(
        lambda x: {
            "Name": f"#{x.order}",
            "Email": x.first(x.email),
            "Financial Status": x.first(x.either("paid", "refunded")),
            "Paid at": x.first(x.iso),
            "Created at": x.first(f"{x.plain} +0000"),
            "Lineitem quantity": 1,
            "Lineitem name": x.name,
            "Lineitem sku": f"S{x.item}" if (x.item + x.order) % 3 else "",
            "Id": x.first(7000 + x.order),
            "Tags": x.first("rush"),
            "Discount Code": "",
        }
    ),
    "cancelled at": table(
        lambda x: {
            "Order ID": f"{x.order:05}",
            "Email": x.email,
            "Financial Status": x.first("PAID"),
            "Fulfillment Status": x.first("pending"),
            "Created at": x.first(x.plain),
            "Lineitem name": x.name,
            "Lineitem sku": f"SQ{x.item}",
            "Cancelled at": x.first(x.either("", x.plain)),
        }
    ),
    "guests are customer 0": table(
        lambda x: {
            "order_id": x.order,
            "order_date": x.plain,
            "status": x.either("wc-completed", "wc-failed"),
            "customer_id": 0 if x.is_guest else x.person,
            "billing_email": x.email.upper() if x.order % 2 else x.email,
            "item_product_id": 700 + x.item,
            "item_name": x.name,
            "item_sku": f"S{x.item}",
        }
    ),
    "line numbers": table(
        lambda x: {
            "Order Number": x.order,
            "Order Status": x.either("Completed", "Cancelled by customer"),
            "Order Date": x.plain,
            "Email (Billing)": x.email,
            "Item #": x.number,
            "Item Name": x.name,
        }
    ),
    "magento": table(
        lambda x: {
            "increment_id": f"{x.order:09}",
            "item_id": 1 + x.row,
            "customer_id": "NULL" if x.is_guest else x.person,
            "customer_email": x.email,
            "created_at": f"{x.time:%b %d, %Y %I:%M:%S %p}",
            "state": "complete",
            "product_id": 40 + x.item,
            "sku": f"M{x.item}-{x.row % 2}",
            "name": x.name,
            "product_type": "simple",
            "qty_ordered": "2.0000",
            "qty_refunded": x.either("0.0000", "2.0000"),
        }
    ),
    "bigcommerce": table(
        lambda x: {
            "Order ID": x.order,
            "Customer ID": 0 if x.is_guest else x.person,
            "Customer Name": f"N {x.person % 9}",
            "Customer Email": x.email,
            "Order Date": f"{x.time:%d/%m/%Y}",
            "Order Time": f"{x.time:%H:%M:%S}",
            "Order Status": x.either("Awaiting Fulfillment", "Incomplete"),
            "Product ID": 70 + x.item,
            "Product Qty": 1,
            "Product SKU": f"B{x.item}",
            "Product Name": x.name,
        }
    ),
    "prestashop": table(
        lambda x: {
            "id_order": x.order,
            "id_customer": x.person,
            "id_order_detail": x.row,
            "product_id": x.item,
            "product_name": x.name,
            "product_quantity": 1,
            "date_add": x.plain,
            "current_state": x.either("Payment accepted", "Payment error"),
        },
        sep=";",
    ),
    "square": table(
        lambda x: {
            "Date": f"{x.time:%Y-%m-%d}",
            "Time": f"{x.time:%H:%M:%S}",
            "Time Zone": "London",
            "Category": "Cakes",
            "Item": x.name,
            "Qty": x.either("1.0", "0.0"),
            "Price Point Name": "Regular",
            "SKU": f"Q{x.item}" * (x.item % 2),
            "Transaction ID": f"T{x.order}",
            "Payment ID": f"P{x.order}",
            "Device Name": "Till",
            "Event Type": "Payment",
            "Customer ID": f"C{x.person}",
            "Customer Name": f"N {x.person}",
            "Customer Reference ID": "",
        }
    ),
    "wix": table(
        lambda x: {
            "Order number": x.order,
            "Date created": f"{x.time:%b %d, %Y}",
            "Time": f"{x.time:%I:%M:%S %p}",
            "Contact email": x.email,
            "Item": x.name,
            "Variant": "",
            "SKU": "",
            "Qty": 1,
            "Coupon code": "",
            "Payment status": "Paid",
            "Fulfillment status": x.either("Fulfilled", "Canceled"),
        }
    ),
    "etsy": table(
        lambda x: {
            "Sale Date": f"{x.time:%m/%d/%y %H:%M}",
            "Item Name": x.name,
            "Buyer": f"b{x.person}",
            "Quantity": x.either(1, 0),
            "Coupon Code": "SPRING" * (x.order % 4 == 0),
            "Transaction ID": 5000 + x.row,
            "Listing ID": 900 + x.item,
            "Date Paid": x.iso,
            "Ship Name": f"N {x.person}",
            "Order ID": x.order,
            "Order Type": "online",
        }
    ),
    "ebay": table(
        lambda x: {
            "Sales Record Number": x.order,
            "Order Number": f"11-{x.order}",
            "Buyer Username": f"b{x.person}",
            "Buyer Name": f"N {x.person}",
            "Buyer Email": x.email,
            "Item Number": x.either(220000 + x.item, ""),
            "Item Title": x.either(x.name, ""),
            "Custom Label": "",
            "Quantity": 1,
            "Sale Date": f"{x.time:%b-%d-%y %H:%M:%S}",
            "Paid On Date": "",
            "Transaction ID": 5000 + x.row,
        },
        top=",,,\n",
        end="\n60,record(s) downloaded,\nSeller ID : s\n",
    ),
    "amazon seller": table(
        lambda x: {
            "amazon-order-id": f"111-{x.order}",
            "order-item-id": 5000 + x.row,
            "purchase-date": x.iso,
            "last-updated-date": x.iso,
            "buyer-email": x.email,
            "buyer-name": "N",
            "order-status": "Shipped",
            "product-name": x.name,
            "sku": f"A{x.item}",
            "asin": f"B0{x.item}",
            "item-status": x.either("Shipped", "Cancelled"),
            "quantity-purchased": 1,
            "ship-state": "WA",
        },
        sep="\t",
    ),
    "olist": table(
        lambda x: {
            "order_id": f"o{x.order}",
            "order_item_id": x.number,
            "product_id": f"p{x.item}",
            "seller_id": "s1",
            "customer_id": f"c{x.order}",
            "customer_unique_id": f"u{x.person}",
            "shipping_limit_date": x.iso,
            "order_status": x.either("delivered", "unavailable"),
            "order_purchase_timestamp": x.plain,
        }
    ),
    "bare lines": table(
        lambda x: {
            "Order #": x.first(x.order),
            "Customer": x.first(f"N {x.person}"),
            "Date": x.first(x.plain),
            "Status": x.first(x.either("Closed", "Voided")),
            "Product": x.name,
        }
    ),
    "orders in an envelope": orders(
        lambda x, lines: {
            "id": x.order,
            "created_at": x.iso,
            "email": x.email,
            "tags": "rush",
            "name": f"#{x.order}",
            "financial_status": x.either("paid", "voided"),
            "order_status_url": f"u{x.order}",
            "customer": None
            if x.is_guest
            else {"id": 500 + x.person, "created_at": "2020-01-01T00:00:00Z"},
            "tax_lines": [{"title": "VAT"}, {"title": "City"}],
            "line_items": [
                {"id": 9000 + y.row, "product_id": y.item, "sku": f"S{y.item}", "title": y.name}
                for y in lines
            ],
            "fulfillments": [{"line_items": [{"product_id": y.item} for y in lines]}],
        },
        lambda every: {"orders": every},
    ),
    "shopware": orders(
        lambda x, lines: {
            "orderNumber": str(x.order),
            "orderDateTime": x.iso,
            "orderCustomer": {"email": x.email},
            "stateMachineState": {"technicalName": x.either("completed", "cancelled")},
            "lineItems": [
                {"id": f"l{y.row}", "productId": f"p{y.item}", "label": y.name, "type": "product"}
                for y in lines
            ],
        }
    ),
}
