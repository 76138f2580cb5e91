"""One shop's orders in the layouts of many tools. Each gives the lines that are not undone."""

from layouts import of_analytics, of_reviews, of_shops

LAYOUTS = of_shops.LAYOUTS | of_analytics.LAYOUTS | of_reviews.LAYOUTS
