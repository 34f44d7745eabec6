use std::sync::Arc;

pub fn tools() -> Vec<Arc<dyn super::Tool>> {
    Vec::new()
}
