"""Serving stock Salt minions and syndics, by translating Salt's protocol into Saltern's messages.

zmtp, wire, crypto, x931    frames, Salt's MessagePack, and its ciphers
ports                       the two listeners, and what a stranger may cost
signin                      who is asking
lines                       a stock node's session behind the master's gate
channel, rollcall           the publish port, and who is on it
jobs                        sending a job once, and following it
reports, minions, syndics   results, events and rosters
commands, files             all that a node may ask for
importing, readiness        what `saltern migrate` takes from a Salt master, and warns of
server                      putting these together
"""
