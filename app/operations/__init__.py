"""What an operator watches and checks: metrics, and `forgetwell doctor`."""
