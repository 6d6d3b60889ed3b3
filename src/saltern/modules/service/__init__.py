"""Services. `interface` says what each init system must do, and `provider` chooses one."""
