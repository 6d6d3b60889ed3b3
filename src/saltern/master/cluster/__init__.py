"""How a master works alone, or with others that share a PostgreSQL store.

In a cluster the tables are the source of truth. Every transaction begins by reading the feed, a
table of recent changes, so what a master holds in memory is current whenever it writes. Advisory
locks, which end with their connection, tell which masters are alive and which one leads.
"""
