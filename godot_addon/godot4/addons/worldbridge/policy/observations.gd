extends RefCounted
## Turns an agent's observation into the inputs of its policy's network.

## The parts of the observation, in the order that the network takes them. See fit.gd.
var leaves: Array

var _means := []
var _scales := []
var _limits := []
var _has_asinh := false


func _init(layout: Dictionary, numbers: StreamPeerBuffer) -> void:
	leaves = layout["leaves"]
	_has_asinh = layout.get("asinh", false)
	for _input in int(layout["normalized"]):
		_means.append(numbers.get_double())
		_scales.append(numbers.get_double())
		_limits.append(numbers.get_double())


func to_inputs(observation) -> PackedFloat32Array:
	var inputs := PackedFloat32Array()
	for leaf in leaves:
		var value = observation
		for key in leaf["path"]:
			value = value[key if key is String else int(key)]
		if leaf["n"] == 0:
			inputs.append_array(value if value is PackedFloat32Array else _to_floats(value))
			continue
		for choice in value if value is Array else [value]:
			for option in int(leaf["n"]):
				inputs.append(float(option + leaf["start"] == int(choice)))
	for i in _means.size():
		var x: float = (inputs[i] - _means[i]) * _scales[i]
		if not _has_asinh:
			inputs[i] = clampf(x, -_limits[i], _limits[i])
			continue
		var size: float = abs(x) / _limits[i]
		inputs[i] = sign(x) * _limits[i] * log(size + sqrt(size * size + 1.0))
	return inputs


static func _to_floats(list) -> PackedFloat32Array:
	return PackedFloat32Array(Array(list))
