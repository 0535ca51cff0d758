from pointdg.backbones.pointnet import PointNet


def test_the_name_of_pretrained_weights_is_recorded_and_inherited(train, monkeypatch, tmp_path):
    assert train()["pretrained"] is None
    with monkeypatch.context() as patch:
        initialise = PointNet.__init__

        def pretrained(self, **settings):
            initialise(self, **settings)
            self.pretrained = "lab/net"

        patch.setattr(PointNet, "__init__", pretrained)
        assert train(output_dir=tmp_path)["pretrained"] == "lab/net"
    assert train(f"init_from={tmp_path}")["pretrained"] == "lab/net"
