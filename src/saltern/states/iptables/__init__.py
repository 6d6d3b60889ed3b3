"""The Linux firewall. As in Salt, a change is reported under the key `locale`."""
