about: cmd.call and cmd.wait_call run the functions of a Python SLS.
files:
  states/main.sls: |
    #!py
    def echo(*args, **kwargs):
        return f"{args} {kwargs} {__grains__['id']}"

    def report():
        return {"result": True, "changes": {"rows": 3}, "comment": "migrated"}

    def run():
        return {
            "text": {"cmd.call": [{"func": echo}, {"args": [1]}, {"kws": {"b": 2}}]},
            "nothing": {"cmd.call": [{"func": lambda: None}]},
            "false": {"cmd.call": [{"func": lambda: 0}]},
            "guarded": {"cmd.call": [{"func": report}, {"unless": "true"}]},
            "woken": {"cmd.wait_call": [{"func": report}, {"watch": [{"cmd": "text"}]}]},
            "asleep": {"cmd.wait_call": [{"func": report}, {"watch": [{"cmd": "guarded"}]}]},
        }
steps:
  - state.apply main
