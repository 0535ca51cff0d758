# A constant rate, or a place for any of PyTorch's: +scheduler._target_=torch.optim.lr_scheduler.ExponentialLR
{}
