"""`salt-ssh`: the ordinary minion, started for one job and spoken to over an SSH session's stdio.

On the controller, `fanout` gives each host of the `roster` a process, which makes one `visit`: it
opens a `connection`, has `bootstrap` start `remote.session`, and answers that through the `gate`.
"""
