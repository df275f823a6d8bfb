extends Reference
## Pays an agent, or ends its episode, when a signal of the game is emitted.

var _agent: Node
var _amount := 0.0
var _component := ""
var _ends := false


func _init(agent: Node, amount: float, component: String, ends: bool) -> void:
	_agent = agent
	_amount = amount
	_component = component
	_ends = ends


## Takes a signal with any number of arguments up to eight.
func handle(_a = 0, _b = 0, _c = 0, _d = 0, _e = 0, _f = 0, _g = 0, _h = 0) -> void:
	if not is_instance_valid(_agent):
		return
	if _ends:
		_agent.end_episode()
	else:
		_agent.add_reward(_amount, _component)
