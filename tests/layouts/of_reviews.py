"""Reviews and listening histories."""

from layouts.shop import records, table

LAYOUTS = {
    "yelp": records(
        lambda x: {
            "review_id": f"r{x.row}",
            "user_id": f"u{x.person}",
            "business_id": f"b{x.item}",
            "stars": x.either(5.0, 1.0),
            "useful": 0,
            "text": "t",
            "date": x.plain,
        }
    ),
    "steam": records(
        lambda x: {
            "recommendationid": x.row,
            "appid": 400 + x.item,
            "author": {"steamid": f"765{x.person}", "num_reviews": 3},
            "review": "t",
            "timestamp_created": x.unix,
            "timestamp_updated": x.unix + 9,
            "voted_up": not x.is_undone,
        }
    ),
    "goodreads": records(
        lambda x: {
            "user_id": f"u{x.person}",
            "book_id": str(x.item),
            "review_id": x.row,
            "rating": x.either(x.row % 2 * 5, 1),
            "review_text": "",
            "date_added": f"{x.time:%a %b %d %H:%M:%S +0000 %Y}",
            "date_updated": "",
            "read_at": "",
        }
    ),
    "reviews with headlines": records(
        lambda x: {
            "rating": x.either(5, 2),
            "title": f"Headline {x.row}",
            "text": "t",
            "images": [{"url": "a"}, {"url": "b"}],
            "asin": f"B{x.item}v{x.row % 2}",
            "parent_asin": f"B{x.item}",
            "user_id": f"A{x.person}",
            "timestamp": x.unix * 1000,
        }
    ),
    "spotify": records(
        lambda x: {
            "ts": x.iso,
            "username": f"u{x.person}",
            "ms_played": 9,
            "master_metadata_track_name": x.either("Tune", None),
            "master_metadata_album_artist_name": "Band",
            "spotify_track_uri": x.either(f"spotify:track:{x.item}", None),
        }
    ),
    "listenbrainz": records(
        lambda x: {
            "listened_at": x.unix,
            "user_name": f"u{x.person}",
            "track_metadata": {
                "artist_name": f"Band {x.item % 3}",
                "track_name": x.either(f"Tune {x.item // 3}", None),
                "release_name": "LP",
                "additional_info": {"tracknumber": x.number},
            },
        }
    ),
    "scrobbles": table(
        lambda x: {
            "": x.row,
            "Username": f"u{x.person}",
            "Artist": f"Band {x.item % 3}",
            "Track": x.either(f"Tune {x.item // 3}", ""),
            "Album": "LP",
            "Date": f"{x.time:%d %b %Y}",
            "Time": f" {x.time:%H:%M}",
        }
    ),
    "typed header": table(
        lambda x: {
            "user_id:token": x.person,
            "item_id:token": x.item,
            "rating:float": x.either(5, 1),
            "timestamp:float": x.unix,
        },
        sep="\t",
    ),
}
