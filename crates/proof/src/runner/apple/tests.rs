mod detection;
mod output;
