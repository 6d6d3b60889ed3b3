"""Serving stock Salt minions and syndics, by translating Salt's protocol into Saltern's messages.

zmtp, wire, crypto, x931    frames, Salt's MessagePack, and its ciphers
ports                       the two listeners, and limits on unauthenticated peers
signin, requests            authenticating a node and each of its requests
sessions                    a stock node's session with the master's gate
channel, discovery          the publish port, and which node each subscriber is
jobs                        sending a job once, and following it
reports, minions, syndics   results, events and rosters
commands, files             all that a node may ask for
importing, readiness        what `saltern migrate` takes from a Salt master, and warns of
server                      putting these together
"""
