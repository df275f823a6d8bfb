extends Reference
## A signal, property or method of a node, which an agent's inspector names as NODE:MEMBER.

enum Kind { PROPERTY = 1, SIGNAL = 2, METHOD = 4 }

const _Advice = preload("../scene/advice.gd")
const _Compat = preload("../engine.gd")

const _KIND_NAMES = {1: "property", 2: "signal", 3: "signal or property", 4: "method"}

var text := ""
var node = null
var name := ""
var kind := 0
## Why it was not found, as the end of a sentence, or "".
var problem := ""

var _path := NodePath()


## [param kinds] is the sum of the kinds that it may be.
func _init(agent: Node, named: String, kinds: int) -> void:
	text = named
	var node_path := named.get_slice(":", 0)
	name = named.get_slice(":", 1) if ":" in named else ""
	if name == "":
		problem = "must be written NODE:NAME, such as '..:%s'" % named.replace(":", "")
		return
	node = agent if node_path == "" else agent.get_node_or_null(NodePath(node_path))
	if node == null:
		problem = "names no node. Write its path from the agent, such as '..' for the parent"
		return
	_path = NodePath(named.substr(node_path.length()))
	if kinds & Kind.SIGNAL and node.has_signal(name):
		kind = Kind.SIGNAL
	elif kinds & Kind.METHOD and node.has_method(name):
		kind = Kind.METHOD
	elif kinds & Kind.PROPERTY and (name in node or name in names(node, Kind.PROPERTY)):
		kind = Kind.PROPERTY
	else:
		var way_out := _Advice.suggest(name, names(node, kinds))
		way_out = way_out if way_out.length() < 200 else "Choose one in the inspector."
		problem = "is no %s of %s. %s" % [_KIND_NAMES[kinds], node.name, way_out.trim_suffix(".")]


## The names of a node's members of these kinds.
static func names(of: Node, kinds: int) -> Array:
	var members := []
	if kinds & Kind.SIGNAL:
		members += of.get_signal_list()
	if kinds & Kind.METHOD:
		members += of.get_method_list()
	if kinds & Kind.PROPERTY:
		members += of.get_property_list()
		if of.get_script() != null:  # In the editor, a node has only its exported variables.
			members += of.get_script().get_script_property_list()
	var found := {}
	for member in members:
		found[str(member["name"])] = true
	return found.keys()


## A sentence on what is wrong, or "". [param setting] is the agent's property that names it.
func explain(agent: Node, setting: String) -> String:
	if problem == "":
		return ""
	var sentence := "'%s', in %s's %s, %s" % [text, agent.name, setting, problem]
	return sentence if sentence.ends_with("?") else sentence + "."


## The property's value, or null once its node is gone.
func value():
	return node.get_indexed(_path) if is_instance_valid(node) else null


## The property's numbers, or null if it holds something else.
func numbers():
	var held = value()
	if held is float or held is int or held is bool:
		return PoolRealArray([float(held)])
	var list = held if _Compat.is_list(held) else _Compat.components(held)
	if list == null:
		return null
	for item in list:
		if not (item is float or item is int or item is bool):
			return null
	return PoolRealArray(Array(list))
