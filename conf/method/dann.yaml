_target_: pointdg.methods.dann.DANN
adversarial_weight: 1.0
hidden: 256
