package com.example.shop.cart;

import com.example.shop.Money;
import com.example.shop.catalog.Product;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;

public final class Cart {
    private final Map<Product, Integer> quantities = new LinkedHashMap<>();

    public void add(Product product, int quantity) {
        if (quantity < 1) {
            throw new IllegalArgumentException("Quantity must be at least 1, not " + quantity);
        }
        quantities.merge(product, quantity, Integer::sum);
    }

    /** In the order in which the products were first added. */
    public Map<Product, Integer> quantities() {
        return Collections.unmodifiableMap(quantities);
    }

    public Money subtotal() {
        Money sum = Money.ZERO;
        for (Map.Entry<Product, Integer> line : quantities.entrySet()) {
            sum = sum.plus(line.getKey().price().times(line.getValue()));
        }
        return sum;
    }
}
